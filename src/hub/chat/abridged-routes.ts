import { z } from "zod";
import { ABRIDGED_PAGE_BYTES } from "../../protocol/abridged.js";
import type { Access } from "../access/access.js";
import { conversationFor } from "../access/person.js";
import type { Core } from "../core.js";
import { JsonText, type Route, route } from "../http/route.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { snapshotOf } from "../ledger/stored-message.js";
import { jsonArray, jsonObject, TextReader } from "../storage/long-text.js";
import { abridge, abridgedPage } from "./abridge.js";
import { readPage, streamingIn } from "./history.js";
import { findMessage } from "./messages.js";
import { queryNumbers } from "./query-numbers.js";
import { messagePageSchema, messageSchema, pageLimit, queryNumber } from "./schemas.js";
import { watchedMessage, watchedView } from "./views.js";

/** How many messages there are from the first prompt that waits. The newest page has them on top of its `limit`. */
async function waitingIn(state: AgentState, conversationId: string): Promise<number> {
  const conversation = await state.conversation(conversationId);
  const replies = (await streamingIn(state, conversation)).filter(({ queued }) => queued);
  return Math.max(0, ...replies.map(({ offset }) => conversation.latestOffset - offset + 2));
}

/** The app API's routes that read a conversation a little at a time. */
export function abridgedRoutes({ store }: Core, { person: auth }: Access, ledgers: Ledgers): Route[] {
  return [
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/abridged",
      summary: "Read the newest messages before a cursor in about 64 KiB, with summaries for large parts",
      auth,
      query: z.object({ cursor: queryNumber, limit: pageLimit }),
      answer: messagePageSchema,
      async handle({ caller, params, query }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "watch");
        const { conversation, messages, next } = await ledgers.run("read", agentId, async (state) => {
          const waiting = query.cursor === undefined ? await waitingIn(state, id) : 0;
          const page = await readPage(state, id, { before: query.cursor }, query.limit + waiting);
          return {
            ...page,
            conversation: watchedView(page.conversation, caller),
            messages: page.messages.map((message) => snapshotOf(watchedMessage(message, caller))),
          };
        });
        const shown = await abridgedPage(new TextReader(store), messages, ABRIDGED_PAGE_BYTES);
        const cursor = shown.length < messages.length ? messages.at(-shown.length)?.offset : next;
        return new JsonText(
          jsonObject({ conversation, nextCursor: cursor?.toString() }, { messages: jsonArray(shown) }),
        );
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/abridged/:messageId",
      summary: "Read the end of one message in about maxBytes, with summaries for large parts",
      auth,
      query: z.object({ maxBytes: queryNumber }),
      answer: messageSchema,
      async handle({ caller, params, query: { maxBytes = ABRIDGED_PAGE_BYTES } }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "watch");
        const message = await ledgers.run("read", agentId, async (state) =>
          snapshotOf(watchedMessage(await findMessage(state, id, params.messageId), caller)),
        );
        return new JsonText((await abridge(new TextReader(store), message, maxBytes)).json);
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/messages/:messageId/parts",
      summary: "Read whole parts of a message by their indexes; one that it does not have is null",
      auth,
      query: z.object({ indexes: queryNumbers }),
      answer: z.object({ parts: z.array(z.unknown()) }),
      async handle({ caller, params, query: { indexes = [] } }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "watch");
        return ledgers.run("read", agentId, async (state) => {
          const { parts } = await findMessage(state, id, params.messageId);
          return new JsonText(jsonObject({}, { parts: jsonArray(indexes.map((index) => parts[index] ?? "null")) }));
        });
      },
    }),
  ];
}
