// How many conversations wait for an answer, and the marks that say what a conversation asks.

import { createContext, type ReactNode, use, useEffect } from "react";
import type { Conversation } from "../../client/index.js";

export const WaitingCount = createContext(0);

export const countWaiting = (conversations: readonly Conversation[]): number =>
  conversations.filter(({ attention }) => attention === "waiting").length;

/** Names the tab, after the count. */
export function useTabTitle(...parts: (string | undefined)[]): void {
  const count = use(WaitingCount);
  const title = (count > 0 ? `(${count}) ` : "") + [...parts, "Waggle"].filter(Boolean).join(" · ");
  useEffect(() => {
    document.title = title;
    return () => {
      document.title = "Waggle";
    };
  }, [title]);
}

/** The count, unless nothing waits. */
export function WaitingBadge({ id }: { id?: string }): ReactNode {
  const count = use(WaitingCount);
  return (
    count > 0 && (
      <span id={id} className="count">
        {count}
        <span className="visually-hidden"> waiting</span>
      </span>
    )
  );
}

const WORDS = { waiting: "Waiting", working: "Working", failed: "Failed", unread: "Unread" };

/** A conversation's attention, in a word. */
export function AttentionMark({ attention = "idle" }: Pick<Conversation, "attention">): ReactNode {
  return (
    attention !== "idle" && (
      <span className="attention" data-attention={attention}>
        {WORDS[attention]}
      </span>
    )
  );
}
