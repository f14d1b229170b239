// Keeps the device in step with the inbox: the service worker, the push subscription, notifications and the badge.

import {
  type AgentListSnapshot,
  type Conversation,
  type ConversationListView,
  notificationOf,
  type View,
} from "../../client/index.js";
import { isLookedAt } from "../chat/use-mark-read.js";
import { openAfresh } from "../shell/route.js";
import { countWaiting } from "../shell/waiting.js";
import { notificationMode } from "./choice.js";

/** Whatever fails here is tried again at the next load. */
function renewSubscription(): void {
  if (notificationMode() !== "off") import("./push.js").then(({ subscribe }) => subscribe()).catch(() => {});
}

const setBadge = (count: number): void => void navigator.setAppBadge?.(count).catch(() => {});

async function closeNotifications(isStale: (conversationId: string) => boolean): Promise<void> {
  if (notificationMode() === "off") return;
  const shown = await (await navigator.serviceWorker.ready).getNotifications();
  for (const notification of shown) if (isStale(notification.data)) notification.close();
}

function hearWorker({ data }: MessageEvent): void {
  if (data.type === "open") openAfresh(data.path);
  else renewSubscription();
}

/** Answers how to stop, which also takes away what it has shown. */
export function followInbox(inbox: ConversationListView, agents: View<AgentListSnapshot>): () => void {
  const workers = navigator.serviceWorker;
  if (!workers) return () => {};
  workers.register("/service-worker.js").catch(() => {});
  workers.addEventListener("message", hearWorker);
  renewSubscription();

  let known = new Map<string, Conversation>();
  /** The newest activity at the first look. What is no newer than that is no news. */
  let since: string | undefined;

  function isNews({ id, unseen, lastActivityAt }: Conversation, start: string): boolean {
    const before = known.get(id);
    return !!unseen && (before ? !before.unseen || before.lastActivityAt < lastActivityAt : start < lastActivityAt);
  }

  async function notify(conversation: Conversation, waiting: number): Promise<void> {
    if (notificationMode() !== "page" || isLookedAt(conversation.id)) return;
    const agent = agents.getSnapshot().agents.find(({ id }) => id === conversation.agentId);
    const notification = notificationOf(conversation, agent?.name ?? "The agent");
    if (notification) (await workers.ready).active?.postMessage({ ...notification, waiting });
  }

  const unsubscribe = inbox.subscribe(() => {
    const { status, conversations } = inbox.getSnapshot();
    if (status !== "ready") return;
    const waiting = countWaiting(conversations);
    setBadge(waiting);
    since ??=
      conversations
        .map(({ lastActivityAt }) => lastActivityAt)
        .sort()
        .at(-1) ?? "";
    for (const conversation of conversations) if (isNews(conversation, since)) void notify(conversation, waiting);
    const [before, now] = [known, new Map(conversations.map((each) => [each.id, each]))];
    known = now;
    // Only on a change: a push can be ahead of a page that has been asleep.
    void closeNotifications((id) => before.get(id) !== now.get(id) && !now.get(id)?.unseen);
  });

  return () => {
    unsubscribe();
    workers.removeEventListener("message", hearWorker);
    setBadge(0);
    void closeNotifications(() => true);
  };
}
