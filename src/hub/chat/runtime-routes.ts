import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import { APPROVAL_KINDS } from "../../protocol/message.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import { appDataSchema, idempotencyKey, lightText, lineSchema, textSchema, validate } from "../http/json-input.js";
import { JsonText, type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { promptText } from "../ledger/stored-message.js";
import { jsonArray, jsonObject } from "../storage/long-text.js";
import { annotateReply } from "./annotations.js";
import { askApproval, withdrawApproval } from "./approvals.js";
import { sendAttachment } from "./attachments.js";
import { recordSession } from "./conversations.js";
import type { HeavyRequests } from "./heavy-requests.js";
import { readPage } from "./history.js";
import { findMessage, noSuchMessage } from "./messages.js";
import { parsePost, postSchema } from "./post-input.js";
import { postMessage, queueUnpromptedReply } from "./prompts.js";
import { fieldsSchema } from "./question-schemas.js";
import { pageLimit, queryNumber, replyUsageSchema } from "./schemas.js";
import { readSessionOperationId } from "./session-operations.js";
import { allowSteering, changeSteer } from "./steering.js";
import { runtimeConversation, runtimeRowJson } from "./views.js";
import { agentMayRead } from "./withdrawal.js";

const MAX_APPROVAL_OPTIONS = 32;

/** An agent's routes for its conversations, patches aside. */
export function runtimeRoutes(
  { store, limits }: Core,
  { lease: auth }: Access,
  ledgers: Ledgers,
  heavy: HeavyRequests,
): Route[] {
  const posted = postSchema(limits);
  const line = lineSchema(limits.nameLength);
  // URL parsers resolve these two, so no route could name such a message again.
  const messageId = line.refine((id) => id !== "." && id !== "..", "cannot stand in a URL's path");
  const session = z.object({ runtimeSessionId: line, title: z.union([line, z.literal("")]).optional() });
  return [
    route({
      method: "PUT",
      path: "/api/v1/runtime/conversations/:conversationId/session",
      summary: "Record the agent's own session for a conversation",
      auth,
      body: session.extend({ historyGeneration: z.int().optional() }),
      async handle({ caller, params, body }) {
        await ledgers.run("write", caller, (state) => recordSession(state, { ...body, ...params }));
      },
    }),
    route({
      method: "POST",
      path: RUNTIME_PATHS.conversations,
      summary: "Record the agent's own session for the conversation of an operation",
      auth,
      body: session.extend({ schemaVersion: z.literal(1), operationId: line, runtimeSessionKey: line.optional() }),
      async handle({ caller, body }) {
        const sync = { ...body, ...readSessionOperationId(body.operationId) };
        return runtimeConversation(await ledgers.run("write", caller, (state) => recordSession(state, sync)));
      },
    }),
    route({
      method: "PUT",
      path: "/api/v1/runtime/conversations/:conversationId/replies/:replyId",
      summary: "Queue a reply that no prompt asked for",
      auth,
      handle({ caller, params }) {
        const id = validate(messageId, params.replyId, "the reply's id");
        return ledgers.run("write", caller, (state) => queueUnpromptedReply(state, params.conversationId, id));
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/runtime/conversations/:conversationId/messages",
      summary: "Read history, oldest first",
      auth,
      query: z.object({ cursor: queryNumber, before: queryNumber, limit: pageLimit }),
      handle: ({ caller, params, query: { cursor, before, limit } }) =>
        ledgers.run("read", caller, async (state) => {
          const start = before === undefined ? { after: cursor ?? 0 } : { before: cursor ?? before };
          const { conversation, messages, next } = await readPage(state, params.conversationId, start, limit, "agent");
          const page = {
            has_more: next !== undefined,
            next_cursor: next?.toString(),
            latest_offset: conversation.latestOffset,
            history_generation: conversation.historyGeneration,
            history_boundary_offset: conversation.boundaryOffset,
          };
          const rows = messages
            .filter(await agentMayRead(state, conversation.id))
            .map((message) => runtimeRowJson(message));
          return new JsonText(jsonObject(page, { messages: jsonArray(rows) }));
        }),
    }),
    route({
      method: "POST",
      path: "/api/v1/runtime/conversations/:conversationId/messages",
      summary: "Post a message, or open a stream",
      auth,
      maxBytes: "messageRequestBytes",
      takes: posted,
      async handle({ caller, params, incoming }) {
        const bytes = await incoming.bytes();
        const id = idempotencyKey(incoming, messageId);
        if (!id) throw new Refusal("invalid_request", "the Idempotency-Key header, the message's id, is missing");
        const post = (sent: ReturnType<typeof parsePost>): Promise<JsonText> =>
          ledgers.run("write", caller, async (state) => {
            const { message, isRepeat } = await postMessage(state, params.conversationId, { id, ...sent });
            return new JsonText(runtimeRowJson(message, isRepeat || undefined));
          });
        const text = lightText(bytes);
        if (text) return post(parsePost(text, limits, posted));
        return heavy.inTurn(caller.agentId, bytes, async (run) => post(await run("post", { bytes, limits })));
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/runtime/conversations/:conversationId/messages/:messageId",
      summary: "Read one message, or only the text of a prompt",
      auth,
      query: z.object({ only: z.literal("text").optional() }),
      handle: ({ caller, params, query }) =>
        ledgers.run("read", caller, async (state) => {
          const message = await findMessage(state, params.conversationId, params.messageId, caller.epoch);
          const mayRead = message.role === "agent" || (await agentMayRead(state, params.conversationId))(message);
          if (!mayRead) throw noSuchMessage(message.id);
          if (query.only && message.role === "user") return { text: promptText(message) };
          return new JsonText(runtimeRowJson(message));
        }),
    }),
    route({
      method: "PUT",
      path: "/api/v1/runtime/conversations/:conversationId/messages/:messageId/approvals/:approvalId",
      summary: "Ask for approval, or ask a question",
      auth,
      maxBytes: "messageRequestBytes",
      body: z.object({
        title: textSchema.min(1),
        detail: textSchema.optional(),
        toolUseId: textSchema.optional(),
        options: z
          .array(z.object({ id: line, label: textSchema.min(1), kind: z.enum(APPROVAL_KINDS) }))
          .min(1)
          .max(MAX_APPROVAL_OPTIONS)
          .refine((options) => new Set(options.map(({ id }) => id)).size === options.length, "two have the same id"),
        fields: fieldsSchema.optional(),
        quiet: z.literal(true).optional(),
      }),
      handle: ({ caller, params, body }) => ledgers.run("write", caller, (state) => askApproval(state, params, body)),
    }),
    route({
      method: "DELETE",
      path: "/api/v1/runtime/conversations/:conversationId/messages/:messageId/approvals/:approvalId",
      summary: "Withdraw a request for approval",
      auth,
      handle: ({ caller, params }) => ledgers.run("write", caller, (state) => withdrawApproval(state, params)),
    }),
    route({
      method: "PATCH",
      path: "/api/v1/runtime/conversations/:conversationId/messages/:messageId/annotations",
      summary: "Replace a streaming reply's metadata or usage",
      auth,
      body: z.strictObject({
        metadata: appDataSchema(limits.metadataBytes).optional(),
        usage: replyUsageSchema.optional(),
      }),
      handle: ({ caller, params, body }) => ledgers.run("write", caller, (state) => annotateReply(state, params, body)),
    }),
    route({
      method: "PUT",
      path: "/api/v1/runtime/conversations/:conversationId/messages/:messageId/steers",
      summary: "Let people send prompts into a running reply",
      auth,
      handle: ({ caller, params }) => ledgers.run("write", caller, (state) => allowSteering(state, params)),
    }),
    route({
      method: "PUT",
      path: "/api/v1/runtime/conversations/:conversationId/messages/:messageId/steers/:promptId",
      summary: "Claim, take or decline a prompt that was sent into a reply",
      auth,
      body: z.discriminatedUnion("state", [
        z.object({ state: z.enum(["claimed", "declined"]) }),
        z.object({ state: z.literal("taken"), bodyOffset: z.int().nonnegative(), partCount: z.int().nonnegative() }),
      ]),
      handle: ({ caller, params, body }) => ledgers.run("write", caller, (state) => changeSteer(state, params, body)),
    }),
    route({
      method: "GET",
      path: "/api/v1/runtime/conversations/:conversationId/attachments/:attachmentId",
      summary: "Download a prompt's file",
      auth,
      async handle({ caller, params: { conversationId, attachmentId }, response, reserve }) {
        await ledgers.run("read", caller, (state) => state.conversation(conversationId));
        await sendAttachment(store, { conversationId, id: attachmentId }, { response, reserve });
      },
    }),
  ];
}
