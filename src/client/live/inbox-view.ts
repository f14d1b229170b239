// A person's own conversations with all agents, live.

import type { Conversation, ConversationPage } from "../../protocol/app-api.js";
import { URGENT } from "../../protocol/inbox.js";
import type { InboxFilter, Routes } from "../routes.js";
import { byActivity, type ConversationSource } from "./lists.js";

const rankOf = ({ attention = "idle" }: Conversation): number =>
  URGENT.includes(attention) ? URGENT.indexOf(attention) : URGENT.length;

export function inboxSource(
  routes: Routes,
  { agentId, archived = false }: InboxFilter,
  limit?: number,
): ConversationSource {
  // The hub's owner hears of every user's conversations.
  let userId: string | undefined;
  return {
    async read(cursor, signal): Promise<ConversationPage> {
      const [page, me] = await Promise.all([
        routes.listInbox({ agentId, archived, cursor, limit, signal }),
        userId === undefined ? routes.me({ signal }) : { userId },
      ]);
      userId = me.userId;
      return page;
    },
    holds: (conversation) =>
      conversation.ownerId === userId &&
      (agentId ?? conversation.agentId) === conversation.agentId &&
      (conversation.archived ?? false) === archived,
    order: (a, b) => rankOf(a) - rankOf(b) || byActivity(a, b),
    // So that those which wait can be counted.
    needsNextPage: (last) => !archived && last.attention === "waiting",
  };
}
