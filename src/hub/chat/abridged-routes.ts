import { z } from "zod";
import { ABRIDGED_PAGE_BYTES } from "../../protocol/abridged.js";
import { stringifyWith } from "../../protocol/json-text.js";
import type { Access } from "../access/access.js";
import { conversationFor } from "../access/person.js";
import type { Core } from "../core.js";
import { JsonText, type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { abridge, abridgedPage } from "./abridge.js";
import { readPage } from "./history.js";
import { findMessage } from "./messages.js";
import { queryNumbers } from "./query-numbers.js";
import { messagePageSchema, messageSchema, pageLimit, queryNumber } from "./schemas.js";
import { watchedView } from "./views.js";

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
        return ledgers.run("read", agentId, async (state) => {
          const { conversation, messages, next } = await readPage(state, id, { before: query.cursor }, query.limit);
          const shown = abridgedPage(messages, ABRIDGED_PAGE_BYTES);
          const cursor = shown.length < messages.length ? messages.at(-shown.length)?.offset : next;
          const page = { conversation: watchedView(conversation, caller), nextCursor: cursor?.toString() };
          return new JsonText(stringifyWith(page, { messages: `[${shown.join()}]` }));
        });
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
        return ledgers.run("read", agentId, async (state) => {
          return new JsonText(abridge(await findMessage(state, id, params.messageId), maxBytes).json);
        });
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
          return new JsonText(`{"parts":[${indexes.map((index) => parts[index] ?? "null").join()}]}`);
        });
      },
    }),
  ];
}
