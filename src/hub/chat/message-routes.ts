import { z } from "zod";
import type { Access } from "../access/access.js";
import { conversationFor } from "../access/person.js";
import type { Core } from "../core.js";
import { lineSchema, textSchema } from "../http/json-input.js";
import { JsonText, type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { answerApproval } from "./approvals.js";
import { sendAttachment, storeAttachment } from "./attachments.js";
import { requireWhole } from "./copied-history.js";
import { readPage } from "./history.js";
import { findMessage } from "./messages.js";
import { KEY_HEADER, promptInput } from "./prompt-input.js";
import { sendPrompt } from "./prompts.js";
import { answersSchema } from "./question-schemas.js";
import { stopReply, waitingPrompt } from "./replies.js";
import {
  approvalSchema,
  attachmentSchema,
  messagePageSchema,
  messageSchema,
  pageLimit,
  queryNumber,
  sentPromptSchema,
} from "./schemas.js";
import { requireShown } from "./shown-files.js";
import { offerSteer } from "./steering.js";
import { messageJson, pageJson, watchedMessage } from "./views.js";

/** The app API's routes for what is in a conversation. */
export function messageRoutes(core: Core, { person: auth }: Access, ledgers: Ledgers): Route[] {
  const { store, limits } = core;
  const line = lineSchema(limits.nameLength);
  const input = promptInput(core);
  return [
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/messages",
      summary: "Send a prompt",
      auth,
      headers: KEY_HEADER,
      maxBytes: "messageRequestBytes",
      body: input.body.extend({ steer: z.boolean().optional() }),
      answer: sentPromptSchema,
      async handle({ caller, params, body, incoming }) {
        const conversation = await conversationFor(store, caller, params.conversationId, "chat");
        const { agentId, id } = conversation;
        requireWhole(conversation);
        const sender = await input.sender({ caller, body, incoming }, conversation);
        const prompt = { ...body, attachmentIds: body.attachmentIds ?? [], ...sender };
        return ledgers.run("write", agentId, async (state) => {
          const sent = await sendPrompt(state, id, prompt);
          // A repeated prompt may have been cleared since.
          const isWaiting = body.steer && (await waitingPrompt(state, id, sent.requestId));
          if (isWaiting) await offerSteer(state, id, sent.requestId);
          return sent;
        });
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/messages",
      summary: "Read the newest messages before a cursor, oldest first",
      auth,
      query: z.object({ cursor: queryNumber, limit: pageLimit }),
      answer: messagePageSchema,
      async handle({ caller, params, query }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "watch");
        return ledgers.run(
          "read",
          agentId,
          async (state) =>
            new JsonText(pageJson(await readPage(state, id, { before: query.cursor }, query.limit), caller)),
        );
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/messages/:messageId",
      summary: "Read one message",
      auth,
      answer: messageSchema,
      async handle({ caller, params }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "watch");
        return ledgers.run(
          "read",
          agentId,
          async (state) =>
            new JsonText(messageJson(watchedMessage(await findMessage(state, id, params.messageId), caller))),
        );
      },
    }),
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/messages/:messageId/cancel",
      summary: "Stop a reply, named by its own id or its prompt's",
      auth,
      async handle({ caller, params }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "chat");
        await ledgers.run("write", agentId, (state) => stopReply(state, id, params.messageId));
      },
    }),
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/messages/:messageId/steer",
      summary: "Send a waiting prompt into the running reply",
      auth,
      async handle({ caller, params }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "chat");
        const refusal = await ledgers.run("write", agentId, (state) => offerSteer(state, id, params.messageId));
        if (refusal) throw refusal;
      },
    }),
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/messages/:messageId/approvals/:approvalId",
      summary: "Answer an approval or a question; only the first answer counts",
      auth,
      body: z
        .object({ optionId: line.optional(), answers: answersSchema.optional(), reason: textSchema.optional() })
        .refine(({ optionId, answers }) => !optionId !== !answers, "needs either an optionId or answers"),
      answer: approvalSchema,
      async handle({ caller, params, body }) {
        const { agentId } = await conversationFor(store, caller, params.conversationId, "chat");
        return ledgers.run("write", agentId, (state) => answerApproval(state, params, body, caller.userId));
      },
    }),
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/attachments",
      summary: "Store a file, to name in a prompt",
      auth,
      takes: "*/*",
      maxBytes: "attachmentBytes",
      query: z.object({ name: line }),
      answer: attachmentSchema,
      async handle({ caller, params, query, incoming }) {
        const find = () => conversationFor(store, caller, params.conversationId, "chat");
        await find();
        const file = { name: query.name, contentType: incoming.header("content-type"), bytes: await incoming.bytes() };
        // The conversation may have been cleared while the file was on its way.
        return storeAttachment(core, ledgers, await find(), { ...file, userId: caller.userId });
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/attachments/:attachmentId",
      summary: "Download a file",
      auth,
      answer: "*/*",
      async handle({ caller, params, response, reserve }) {
        const { conversationId, attachmentId } = params;
        const conversation = await conversationFor(store, caller, conversationId, "watch");
        if (caller.conversationId) await requireShown(store, conversation, attachmentId);
        await sendAttachment(store, { conversationId, id: attachmentId }, { response, reserve });
      },
    }),
  ];
}
