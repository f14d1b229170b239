// From the hub's JSON rows to the SDK's types.

import { fieldsOf, jsonOrText } from "../../net/request-error.js";
import { jsonElements, jsonMember } from "../../protocol/json-text.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { HarnessProtocolError, incomplete, requireStrings } from "../http/errors.js";
import type {
  RuntimeChatHistoryInput,
  RuntimeChatHistoryMessage,
  RuntimeChatHistoryPage,
  RuntimeChatMessage,
  RuntimeChatRetainedSnapshot,
} from "./row-types.js";

const firstText = (...values: unknown[]): string | undefined =>
  values.find((value): value is string => typeof value === "string" && value !== "");

/** The members that are set: an unset one is absent, as in the hub's JSON. */
function present<T extends object>(fields: T): Partial<T> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null)) as Partial<T>;
}

/** Fills in a raw message's camelCase fields from their other names. Answers `null` unless it is an object with an id. */
export function normalizeMessage(value: unknown): RuntimeChatMessage | null {
  const raw = fieldsOf(value);
  const id = firstText(raw.id, raw.message_id, raw.messageId);
  if (id === undefined) return null;
  return {
    ...raw,
    id,
    conversationId: firstText(raw.conversationId, raw.conversation_id, raw.channel_id, raw.channelId) ?? "",
    type: firstText(raw.type) ?? "",
    content: raw.content ?? raw.payload ?? {},
    ...present({
      senderId: firstText(raw.senderId, raw.sender_id, raw.sender, raw.publisher_id),
      replyTo: firstText(raw.replyTo, raw.reply_to, raw.in_reply_to),
      createdAt: firstText(raw.createdAt, raw.created_at),
    }),
  };
}

function counter(what: string, fields: Record<string, unknown>, name: string): string {
  const text = String(fields[name]);
  if (!/^\d+$/.test(text)) throw incomplete(what, name);
  return text;
}

function historyMessageOf(row: unknown): RuntimeChatHistoryMessage {
  const what = "a message of the history";
  const message = normalizeMessage(row);
  if (!message) throw incomplete(what, "id");
  return {
    ...message,
    offset: counter(what, message, "offset"),
    historyGeneration: counter(what, message, "history_generation"),
    // Only a message that has streamed needs a state.
    state: firstText(message.state) ?? "completed",
    body: firstText(message.body) ?? "",
    ...present({ stopReason: firstText(message.stop_reason) }),
  };
}

export function historyPath(conversationId: string, { cursor, limit, before }: RuntimeChatHistoryInput): string {
  const query = new URLSearchParams(present({ cursor, limit: limit?.toString(), before }) as Record<string, string>);
  return RUNTIME_PATHS.messages(conversationId) + (query.size > 0 ? `?${query}` : "");
}

export function historyPageOf(answer: unknown): RuntimeChatHistoryPage {
  const what = "the page of history";
  const page = fieldsOf(answer);
  if (!Array.isArray(page.messages)) throw incomplete(what, "messages");
  return {
    messages: page.messages.map(historyMessageOf),
    hasMore: page.has_more === true,
    ...present({ nextCursor: page.next_cursor?.toString() }),
    latestOffset: counter(what, page, "latest_offset"),
    historyGeneration: counter(what, page, "history_generation"),
    historyBoundaryOffset: counter(what, page, "history_boundary_offset"),
  };
}

export function snapshotOf(rawText: string): RuntimeChatRetainedSnapshot {
  const what = "the message's row";
  const fields = fieldsOf(jsonOrText(rawText));
  const row = requireStrings(what, fields, ["id", "conversation_id", "type", "sender", "created_at", "state"]);
  return {
    rawText,
    messageId: row.id,
    conversationId: row.conversation_id,
    type: row.type,
    sender: row.sender,
    createdAt: row.created_at,
    body: firstText(fields.body) ?? "",
    state: row.state,
    ...present({
      updatedAt: firstText(fields.updated_at),
      replyTo: firstText(fields.reply_to),
      stopReason: firstText(fields.stop_reason),
    }),
  };
}

/** The parts in a row's JSON. */
export function partsIn(rowText: string): string[] {
  const parts = rowText.includes('"parts"') ? jsonMember(rowText, "parts") : undefined;
  return parts ? jsonElements(parts) : [];
}

export function requireStreaming(row: RuntimeChatRetainedSnapshot): RuntimeChatRetainedSnapshot {
  if (row.state === "streaming") return row;
  throw new HarnessProtocolError(`the reply is not streaming: it has ended as ${row.state}`, { code: "reply_ended" });
}
