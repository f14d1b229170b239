// The address says what is on the screen, so every view can be bookmarked and reloaded.

import { type ComponentProps, type MouseEvent, type ReactNode, useSyncExternalStore } from "react";

/** What can be open beside the chat, with its name. */
export const PANES = { changes: "Changes", terminal: "Terminal", canvas: "Canvas" };

export type Pane = keyof typeof PANES;

/** What the address names. With only an agent, it is a conversation that has not begun. */
export interface Route {
  agentId?: string;
  conversationId?: string;
  pane?: Pane;
  isInbox: boolean;
  /** Where the conversation opens: at the message with this offset, or at the approval that waits. */
  at?: number | "approval";
  /** Changes when another conversation is shown, but not when a new one gets its address. */
  visit: number;
}

let shown = { pathname: "", visit: 0 };

const query = (pane?: Pane): string => (pane ? `?pane=${pane}` : "");

export const INBOX_PATH = "/inbox";

/** The address of a new conversation with an agent. */
export const agentPath = (id: string, pane?: Pane): string => `/agents/${id}${query(pane)}`;

/** The address of a conversation. */
export const conversationPath = (id: string, pane?: Pane): string => `/conversations/${id}${query(pane)}`;

/** Goes to another view without loading the page again. */
export function navigate(path: string, { replace = false } = {}): void {
  if (path === location.pathname + location.search) return;
  history[replace ? "replaceState" : "pushState"](null, "", path);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Gives the new conversation that is on the screen its address. It is the same visit, so nothing is drawn anew. */
export function continueAt(conversationId: string, pane?: Pane): void {
  shown = { ...shown, pathname: conversationPath(conversationId) };
  navigate(conversationPath(conversationId, pane));
}

/** Goes to a view and draws it anew, even if it is the one on the screen, with no drawer or dialog over it. */
export function openAfresh(path: string): void {
  document.querySelector<HTMLElement>(":popover-open")?.hidePopover();
  document.querySelector<HTMLDialogElement>("dialog[open]")?.close();
  shown = { ...shown, pathname: "" };
  navigate(path);
  dispatchEvent(new PopStateEvent("popstate"));
}

function readAddress(): typeof shown {
  if (shown.pathname !== location.pathname) shown = { pathname: location.pathname, visit: shown.visit + 1 };
  return shown;
}

function subscribe(onChange: () => void): () => void {
  addEventListener("popstate", onChange);
  return () => removeEventListener("popstate", onChange);
}

/** A parameter of the address. */
export const useParameter = (name: string): string | undefined =>
  useSyncExternalStore(subscribe, () => new URLSearchParams(location.search).get(name) ?? undefined);

/** What the address names now. */
export function useRoute(): Route {
  const { pathname, visit } = useSyncExternalStore(subscribe, readAddress);
  const [, kind, id] = pathname.split("/");
  const pane = useParameter("pane");
  const at = useParameter("at");
  return {
    agentId: (kind === "agents" && id) || undefined,
    conversationId: (kind === "conversations" && id) || undefined,
    pane: pane && Object.hasOwn(PANES, pane) ? (pane as Pane) : undefined,
    isInbox: pathname === INBOX_PATH,
    at: at === "approval" ? at : Number(at) || undefined,
    visit,
  };
}

/** A link within the console. It closes the drawer that it is in. */
export function Link({ href, ...props }: ComponentProps<"a"> & { href: string }): ReactNode {
  function follow(event: MouseEvent<HTMLElement>): void {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    event.currentTarget.closest<HTMLElement>(":popover-open")?.hidePopover();
    navigate(href);
  }
  return <a href={href} onClick={follow} {...props} />;
}
