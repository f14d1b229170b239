import { z } from "zod";
import type { Conversation } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Access } from "../access/access.js";
import { agentEvenIfRevoked, conversationFor, type Person, requireScope } from "../access/person.js";
import { changeConversation } from "../chat/conversations.js";
import { conversationPageSchema, conversationSchema, pageLimit } from "../chat/schemas.js";
import { conversationView } from "../chat/views.js";
import { leaveWorkspace } from "../chat/workspaces.js";
import type { Core } from "../core.js";
import { type Feature, route } from "../http/route.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { queuePushes } from "../push/pushes.js";
import type { ConversationRow } from "../storage/tables.js";
import { markRead, updateAttention } from "./attention.js";
import { describeOldConversations } from "./format-1-conversations.js";
import { listInbox } from "./inbox-list.js";

/** One list of a person's conversations, with what each asks of them. */
export function inboxFeature(core: Core, { person: auth }: Access, ledgers: Ledgers): Feature {
  ledgers.beforeCommit(async (state) => {
    for (const conversation of await updateAttention(state)) queuePushes(state, conversation);
  });

  /** The hub's owner can read a user's conversation, but it is in that user's inbox. */
  async function changeOwn(
    caller: Person,
    conversationId: string,
    change: (state: AgentState, conversation: ConversationRow) => Promise<ConversationRow>,
  ): Promise<Conversation> {
    const { agentId, id, ownerId } = await conversationFor(core.store, caller, conversationId, "chat");
    if (ownerId !== caller.userId) throw new Refusal("forbidden", "this conversation is in another user's inbox");
    return ledgers.run("write", agentId, async (state) =>
      conversationView(await change(state, await state.conversation(id))),
    );
  }

  return {
    close: describeOldConversations(core, ledgers),
    routes: [
      route({
        method: "GET",
        path: "/api/v1/conversations",
        summary:
          "List the caller's own conversations with all agents: those that wait, those that have failed, the rest",
        auth,
        query: z.object({
          agentId: z.string().optional(),
          archived: z.stringbool().default(false),
          cursor: z.string().optional(),
          limit: pageLimit,
        }),
        answer: conversationPageSchema,
        async handle({ caller, query }) {
          requireScope(caller, "chat");
          if (query.agentId) await agentEvenIfRevoked(core.store, caller, query.agentId, "chat");
          return listInbox(core, caller, query);
        },
      }),
      route({
        method: "POST",
        path: "/api/v1/conversations/:conversationId/read",
        summary: "Mark a conversation as read on all devices, unless it has been active since the given time",
        auth,
        body: z.object({ lastActivityAt: z.iso.datetime().transform(Date.parse).optional() }),
        answer: conversationSchema,
        handle: ({ caller, params, body }) =>
          changeOwn(caller, params.conversationId, (state, row) => markRead(state, row, body.lastActivityAt)),
      }),
      route({
        method: "PUT",
        path: "/api/v1/conversations/:conversationId/archived",
        summary: "Take a conversation out of the inbox until it is active again, or put it back",
        auth,
        body: z.object({ archived: z.boolean() }),
        answer: conversationSchema,
        handle: ({ caller, params, body: { archived } }) =>
          changeOwn(caller, params.conversationId, async (state, row) => {
            if (archived) await markRead(state, row);
            if (archived) await leaveWorkspace(state, row);
            return changeConversation(state, row, { archived: archived ? 1 : 0 }, "activity");
          }),
      }),
    ],
  };
}
