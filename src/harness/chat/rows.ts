// From the wire's rows to the SDK's types.

import { parseAnswer } from "../http/endpoint.js";
import { fieldsOf, incomplete, requireStrings } from "../http/errors.js";
import type {
  RuntimeChatHistoryMessage,
  RuntimeChatHistoryPage,
  RuntimeChatMessage,
  RuntimeChatRetainedSnapshot,
} from "./ports.js";

const firstText = (...values: unknown[]): string | undefined =>
  values.find((value): value is string => typeof value === "string" && value !== "");

/** The members that are set: an unset one is absent, as on the wire. */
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
    state: requireStrings(what, message, ["state"]).state,
    body: firstText(message.body) ?? "",
    ...present({ stopReason: firstText(message.stop_reason) }),
  };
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
  const fields = fieldsOf(parseAnswer("the request for a message", rawText));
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
