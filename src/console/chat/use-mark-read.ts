import { type RefObject, useEffect, useRef } from "react";
import { type Client, type ConversationSnapshot, OWNER_ID } from "../../client/index.js";

/** The conversation that this page has on the screen. */
let shown: { id: string; element: Element } | undefined;

/** Whether someone has this conversation before their eyes. */
export const isLookedAt = (id: string): boolean =>
  id === shown?.id &&
  shown.element.isConnected &&
  getComputedStyle(shown.element).visibility === "visible" &&
  !document.hidden &&
  document.hasFocus();

/** Marks a conversation as read while the element that takes the ref is looked at. That spares every device a push. */
export function useMarkRead<Shown extends Element>(
  client: Client,
  snapshot?: ConversationSnapshot,
): RefObject<Shown | null> {
  const element = useRef<Shown>(null);
  const { id, ownerId, unseen, lastActivityAt } = snapshot?.conversation ?? {};
  // What the owner reads of a user's conversation stays unread for that user.
  const isDue = unseen && ownerId === OWNER_ID && snapshot?.connection !== "disconnected";
  useEffect(() => {
    if (!id || !element.current) return;
    function look(): void {
      // After a failure, the next look tries again.
      if (id && isDue && isLookedAt(id)) client.markRead(id, { lastActivityAt }).catch(() => {});
    }
    // A pane can take the chat's place.
    const observer = new IntersectionObserver((entries) => {
      const entry = entries.at(-1);
      shown = entry?.isIntersecting ? { id, element: entry.target } : undefined;
      look();
    });
    observer.observe(element.current);
    const listening = new AbortController();
    // A click ends a pane that fills the window.
    for (const type of ["focus", "visibilitychange", "click"]) addEventListener(type, look, listening);
    return () => {
      observer.disconnect();
      listening.abort();
    };
  }, [client, id, isDue, lastActivityAt]);
  return element;
}
