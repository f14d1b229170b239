// Rows as the hub sends them: camelCase for apps, snake_case for agents.

import type { Omitted } from "../../protocol/abridged.js";
import type { Conversation } from "../../protocol/app-api.js";
import type { JsonObject } from "../../protocol/app-data.js";
import type { Message } from "../../protocol/message.js";
import type { ClearProof } from "../../protocol/runtime-api.js";
import { takenSteers } from "../../protocol/steers.js";
import type { Grant } from "../access/person.js";
import { isoTime } from "../ids.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { joinText, jsonArray, jsonObject, jsonString, type LongText } from "../storage/long-text.js";
import type { ConversationRow } from "../storage/tables.js";

export function conversationView(row: ConversationRow): Conversation {
  return {
    id: row.id,
    agentId: row.agentId,
    ownerId: row.ownerId,
    title: row.title ?? undefined,
    settings: row.settings === null ? undefined : JSON.parse(row.settings),
    offerVersion: row.offerVersion || undefined,
    usage: row.usage === null ? undefined : JSON.parse(row.usage),
    sessionId: row.runtimeSessionId ?? undefined,
    workspace: row.workspace === null ? undefined : JSON.parse(row.workspace),
    copying: row.uncopied !== null || undefined,
    attention: row.attention ?? "idle",
    lastLine: row.lastLine ?? undefined,
    waitingReplyId: row.waitingReplyId ?? undefined,
    unseen: row.unseen === 1 || undefined,
    archived: row.archived === 1 || undefined,
    historyGeneration: row.historyGeneration,
    latestOffset: row.latestOffset,
    metadataVersion: row.metadataVersion,
    createdAt: isoTime(row.createdAt),
    lastActivityAt: isoTime(row.lastActivityAt),
  };
}

/** What may be passed on: to a share link, or in an export. */
export function sharedView({ settings, offerVersion, usage, sessionId, ...rest }: Conversation): Conversation {
  const { attention, lastLine, waitingReplyId, unseen, archived, workspace, ...shared } = rest;
  return shared;
}

/** The view for someone who may have come by a share link. */
export const watchedView = (row: ConversationRow, person: Grant): Conversation =>
  person.conversationId ? sharedView(conversationView(row)) : conversationView(row);

/** What may be passed on of a message. A prompt that it has declined may since have been withdrawn or superseded. */
export const sharedMessage = (message: StoredMessage): StoredMessage => ({
  ...message,
  metadata: null,
  usage: null,
  steers: message.steers?.filter(({ state }) => state !== "declined"),
});

export const watchedMessage = (message: StoredMessage, person: Grant): StoredMessage =>
  person.conversationId ? sharedMessage(message) : message;

export function pageJson(
  page: { conversation: ConversationRow; messages: StoredMessage[]; next?: number },
  person: Grant,
): LongText {
  const messages = jsonArray(page.messages.map((message) => messageJson(watchedMessage(message, person))));
  return jsonObject(
    { conversation: watchedView(page.conversation, person), nextCursor: page.next?.toString() },
    { messages },
  );
}

export function runtimeConversation(row: ConversationRow): object {
  return {
    id: row.id,
    participants: [row.ownerId, row.agentId],
    state: "open",
    metadata_version: row.metadataVersion,
    history_generation: row.historyGeneration,
    created_at: isoTime(row.createdAt),
    title: row.title ?? undefined,
    metadata: {
      runtimeSessionId: row.runtimeSessionId ?? undefined,
      runtimeSessionKey: row.runtimeSessionKey ?? undefined,
    },
    owner_identity_id: row.ownerId,
    last_activity_at: isoTime(row.lastActivityAt),
  };
}

const updateTime = ({ updatedAt }: StoredMessage): string | undefined =>
  updatedAt === null ? undefined : isoTime(updatedAt);

const annotationsOf = ({ metadata, usage }: StoredMessage): Record<string, string | undefined> => ({
  metadata: metadata ?? undefined,
  usage: usage ?? undefined,
});

export function messageJson(message: StoredMessage, omitted?: Omitted, more?: object): LongText {
  const view: Omit<Message, "content" | "body" | "parts"> = {
    id: message.id,
    conversationId: message.conversationId,
    type: message.type,
    senderId: message.senderId,
    role: message.role,
    replyTo: message.replyTo ?? undefined,
    offset: message.offset,
    supersedes: message.supersedes ?? undefined,
    historyGeneration: message.historyGeneration,
    revision: message.revision,
    state: message.state,
    stopReason: message.stopReason,
    queued: message.queued,
    away: message.away,
    stopRequested: message.stopRequested,
    createdAt: isoTime(message.createdAt),
    updatedAt: updateTime(message),
    bodyBytes: message.bodyBytes,
    partOffsets: message.partOffsets,
    approvals: message.approvals,
    steers: message.steers,
    steerable: message.steerable,
    omitted,
    ...more,
  };
  return jsonObject(view, {
    body: jsonString(message.body),
    content: message.content,
    parts: jsonArray(message.parts),
    ...annotationsOf(message),
  });
}

/** The event that carries a whole message. */
export function wholeMessageEvent(message: StoredMessage, isNew = false): LongText {
  const change = isNew ? "created" : message.state === "streaming" ? "updated" : "terminal";
  return joinText([`{"type":"message.${change}","data":{"message":`, messageJson(message), "}}"]);
}

/** What an agent gets with a prompt of the app's own data. */
export function appDataOf(prompt: StoredMessage | undefined): { context?: JsonObject; metadata?: JsonObject } {
  const { context, metadata } = prompt ?? {};
  return { context: context ? JSON.parse(context) : undefined, metadata: metadata ? JSON.parse(metadata) : undefined };
}

/** What tells a reply's writer that the reply has been cleared, if it has. */
export function clearProofOf(message: StoredMessage): ClearProof | undefined {
  if (message.clearId === null) return undefined;
  return {
    clearIntentId: message.clearId,
    activeRunRegistrationId: message.id,
    historyGeneration: String(message.historyGeneration),
    runtimeEpoch: String(message.writerEpoch),
  };
}

export function runtimeRowJson(message: StoredMessage, idempotent?: true): LongText {
  const row = {
    id: message.id,
    conversation_id: message.conversationId,
    type: message.type,
    sender: message.senderId,
    state: message.state,
    created_at: isoTime(message.createdAt),
    offset: message.offset,
    history_generation: message.historyGeneration,
    reply_to: message.replyTo ?? undefined,
    stop_reason: message.stopReason,
    updated_at: updateTime(message),
    part_offsets: message.partOffsets.length > 0 ? message.partOffsets : undefined,
    approvals: message.approvals.length > 0 ? message.approvals : undefined,
    steers: message.steers && takenSteers(message),
    clear_proof: clearProofOf(message),
    idempotent,
  };
  const parts = message.parts.length > 0 ? jsonArray(message.parts) : undefined;
  return jsonObject(row, {
    body: jsonString(message.body),
    content: message.content,
    parts,
    ...annotationsOf(message),
  });
}
