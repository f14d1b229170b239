// The two ways in which messages change, creation and patch, each with its event. Every other rule goes through these.

import { sql } from "kysely";
import { Refusal } from "../../protocol/errors.js";
import { stringifyWith } from "../../protocol/json-text.js";
import { REPLY_TYPE } from "../../protocol/message.js";
import type { Patch } from "../../protocol/patch.js";
import { isoTime } from "../ids.js";
import type { Book } from "../ledger/book.js";
import type { ChatEvent } from "../ledger/events.js";
import { advance, EMPTY_COLUMNS, fromRow, type Receipt, type StoredMessage } from "../ledger/stored-message.js";
import type { ConversationRow, MessageRow } from "../storage/tables.js";
import { wholeMessageEvent } from "./views.js";

/** A literal, not a parameter, so that both databases can use their partial indexes. */
export const IS_STREAMING = sql<boolean>`state = 'streaming'`;

export const noSuchMessage = (id: string): Refusal =>
  new Refusal("not_found", `there is no message ${JSON.stringify(id)} in this conversation`);

/** A message that has not been cleared. With `epoch`, also a cleared reply that this lease was writing. */
export async function findMessage(
  book: Book,
  conversationId: string,
  id: string,
  epoch?: number,
): Promise<StoredMessage> {
  const message = await book.message(conversationId, id);
  if (!message || (message.clearId !== null && message.writerEpoch !== epoch)) throw noSuchMessage(id);
  return message;
}

type NewMessage = Pick<MessageRow, "id" | "type" | "role" | "state"> &
  Partial<Pick<MessageRow, "senderId" | "content" | "replyTo" | "replyId" | "writerEpoch">> & { body?: string };

export function addMessage(
  book: Book,
  conversation: ConversationRow,
  { body = "", ...given }: NewMessage,
): StoredMessage {
  conversation.latestOffset++;
  conversation.lastActivityAt = book.now;
  book.saveConversation(conversation);
  // No spread comes first: V8 would make new hidden classes for every message.
  const message = fromRow({
    conversationId: conversation.id,
    agentId: conversation.agentId,
    ownerId: conversation.ownerId,
    offset: conversation.latestOffset,
    historyGeneration: conversation.historyGeneration,
    senderId: conversation.agentId,
    replyTo: null,
    replyId: null,
    stopReason: null,
    revision: 1,
    version: book.version,
    writerEpoch: null,
    stopAt: null,
    clearId: null,
    createdAt: book.now,
    updatedAt: null,
    ...EMPTY_COLUMNS,
    ...given,
  });
  message.body = body;
  message.bodyBytes = Buffer.byteLength(body);
  book.messages.save(message);
  emit(book, message, "message", given.role === "user" ? "both" : "people", wholeMessageEvent(message, true));
  return message;
}

/** Adds the empty reply that waits for the agent to read a prompt. */
export function addQueuedReply(book: Book, conversation: ConversationRow, id: string, replyTo: string): void {
  addMessage(book, conversation, { id, type: REPLY_TYPE, role: "agent", state: "streaming", replyTo });
}

/** Applies, logs and announces a patch that has been checked. An agent does not hear its own patches. */
export function patchMessage(
  book: Book,
  message: StoredMessage,
  patch: Patch<string>,
  to: ChatEvent["to"] = "people",
  receipt?: Receipt,
): void {
  advance(message, patch, book, receipt);
  // The log holds no more than a patch, so a change to the writer or to the time of the stop needs the row.
  if (patch.state || patch.stopRequested || patch.queued !== undefined) book.messages.save(message);
  else book.messages.record(message, patch, receipt);
  if (message.clearId !== null) return;
  if (isAppend(patch)) emit(book, message, "message", to, deltaEvent(message, patch));
  else emit(book, message, "patch", to, patchedEvent(message, patch, book.now));
}

const isAppend = (patch: Patch<string>): boolean =>
  patch.bodyAppend !== undefined &&
  (patch.body ?? patch.parts ?? patch.partCount ?? patch.state ?? patch.stopReason) === undefined;

/** Written by hand, since it is made for every chunk. The ids that stand here unescaped are the hub's own. */
function deltaEvent({ id, conversationId, agentId, revision }: StoredMessage, patch: Patch<string>): string {
  const message = `{"id":${JSON.stringify(id)},"conversationId":"${conversationId}","senderId":"${agentId}","revision":${revision}}`;
  const data = `{"message":${message},"bodyAppend":${JSON.stringify(patch.bodyAppend)},"bodyFrom":${patch.bodyFrom}}`;
  return `{"type":"message.delta","data":${data}}`;
}

function patchedEvent(message: StoredMessage, { parts, ...rest }: Patch<string>, now: number): string {
  const { id, conversationId, senderId, revision } = message;
  const patch = stringifyWith(rest, {
    parts: parts && `[${parts.map(([index, part]) => `[${index},${part}]`).join()}]`,
  });
  const data = stringifyWith(
    { message: { id, conversationId, senderId, revision, updatedAt: isoTime(now) } },
    { patch },
  );
  return `{"type":"message.patched","data":${data}}`;
}

function emit(book: Book, message: StoredMessage, kind: ChatEvent["kind"], to: ChatEvent["to"], json: string): void {
  const { conversationId, ownerId, id: messageId, revision } = message;
  book.emit({ kind, to, conversationId, ownerId, messageId, revision, version: book.version, json });
}
