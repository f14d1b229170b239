// Tells someone who is not looking at the page that the agent is waiting, done or failed.

import { useEffect, useState } from "react";
import type { ConversationView, Message } from "../../client/index.js";
import { useTabTitle } from "./waiting.js";

const NEWS = {
  waiting: { mark: "● Waiting", sentence: "is waiting for your approval" },
  done: { mark: "✓ Done", sentence: "has finished" },
  failed: { mark: "✕ Failed", sentence: "could not finish" },
};

interface News {
  kind: keyof typeof NEWS;
  /** Differs between two pieces of news of one kind. */
  id: string;
  isQuestion?: boolean;
}

const sentenceOf = ({ kind, isQuestion }: News): string =>
  isQuestion ? "has a question for you" : NEWS[kind].sentence;

function newsOf(messages: readonly Message[]): News | undefined {
  const running = messages.find(({ state }) => state === "streaming");
  if (running) {
    const approval = running.approvals.find(({ state, quiet }) => state === "pending" && !quiet);
    return approval && { kind: "waiting", id: `${running.id} ${approval.id}`, isQuestion: !!approval.fields };
  }
  const last = messages.findLast(({ state, role }) => role === "agent" && state !== "cancelled");
  return last && { kind: last.state === "completed" ? "done" : "failed", id: last.id };
}

interface AttentionOptions {
  title?: string;
  agentName: string;
}

/** Keeps the tab's title, and answers the latest news in words for a screen reader. */
export function useAttention(view: ConversationView | undefined, options: AttentionOptions): string {
  const { title, agentName } = options;
  const [latest, setLatest] = useState<News & { isUnseen: boolean }>();

  // Not through `useView`: a hidden page draws no frames.
  useEffect(() => {
    let known: { waitingId?: string; endedId?: string } | undefined;
    return view?.subscribe(() => {
      const { status, messages } = view.getSnapshot();
      if (status !== "ready") return;
      const news = newsOf(messages);
      known ??= { endedId: newsOf(messages.filter(({ state }) => state !== "streaming"))?.id };
      const isNew = news !== undefined && news.id !== known.waitingId && news.id !== known.endedId;
      if (isNew) setLatest({ ...news, isUnseen: document.hidden });
      else if (known.waitingId && news?.kind !== "waiting") setLatest(undefined);
      known.waitingId = news?.kind === "waiting" ? news.id : undefined;
      if (news && !known.waitingId) known.endedId = news.id;
    });
  }, [view]);

  useEffect(() => {
    const see = (): void => setLatest((news) => news && { ...news, isUnseen: news.isUnseen && document.hidden });
    document.addEventListener("visibilitychange", see);
    return () => document.removeEventListener("visibilitychange", see);
  }, []);

  const mark = latest && (latest.isUnseen || latest.kind === "waiting") ? NEWS[latest.kind].mark : undefined;
  useTabTitle(mark, title);

  return latest ? `${agentName} ${sentenceOf(latest)}` : "";
}
