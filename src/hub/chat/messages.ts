// The ways in which messages are created and changed, each with its event. Every other rule goes through these.

import { sql } from "kysely";
import { Refusal } from "../../protocol/errors.js";
import { type FinalState, needsPerson, REPLY_TYPE } from "../../protocol/message.js";
import { isoTime } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { ChatEvent } from "../ledger/events.js";
import { applyText, type StoredPatch } from "../ledger/message-text.js";
import { advance, EMPTY_COLUMNS, fromRow, type Receipt, type StoredMessage } from "../ledger/stored-message.js";
import { isSuperseded } from "../records/edits.js";
import { joinText, jsonArray, jsonObject, jsonString, type LongText } from "../storage/long-text.js";
import type { ConversationRow, MessageRow } from "../storage/tables.js";
import { sharedMessage, wholeMessageEvent } from "./views.js";

/** A literal, not a parameter, so that both databases can use their partial indexes. */
export const IS_STREAMING = sql<boolean>`state = 'streaming'`;

export const noSuchMessage = (id: string): Refusal =>
  new Refusal("not_found", `there is no message ${JSON.stringify(id)} in this conversation`);

/** A message that has been neither cleared nor superseded. With `epoch`, also a cleared reply that this lease was writing. */
export async function findMessage(
  state: AgentState,
  conversationId: string,
  id: string,
  epoch?: number,
): Promise<StoredMessage> {
  const message = await state.message(conversationId, id);
  if (!message || (message.clearId !== null && message.writerEpoch !== epoch)) throw noSuchMessage(id);
  if (await hasBeenSuperseded(state, message)) {
    throw new Refusal("not_found", `the message ${JSON.stringify(id)} has been superseded by an edit`);
  }
  return message;
}

/** An edit ends the replies that it supersedes. */
export const hasBeenSuperseded = async (state: AgentState, message: StoredMessage): Promise<boolean> =>
  message.state !== "streaming" && isSuperseded(await state.conversation(message.conversationId), message.offset);

type NewMessage = Pick<MessageRow, "id" | "type" | "role" | "state"> &
  Partial<Omit<MessageRow, "conversationId" | "ownerId" | "offset" | "historyGeneration" | "version" | "body">> & {
    body?: string;
  };

export function addMessage(
  state: AgentState,
  conversation: ConversationRow,
  { body = "", ...given }: NewMessage,
  to: ChatEvent["to"] = "people",
): StoredMessage {
  conversation.latestOffset++;
  conversation.lastActivityAt = state.now;
  state.saveConversation(conversation);
  const message = fromRow({
    conversationId: conversation.id,
    agentId: conversation.agentId,
    ownerId: conversation.ownerId,
    offset: conversation.latestOffset,
    historyGeneration: conversation.historyGeneration,
    senderId: conversation.agentId,
    replyTo: null,
    replyId: null,
    supersedes: null,
    stopReason: null,
    revision: 1,
    version: state.version,
    writerEpoch: null,
    stopAt: null,
    awayUntil: null,
    clearId: null,
    createdAt: state.now,
    updatedAt: null,
    ...EMPTY_COLUMNS,
    ...given,
  });
  applyText(message, { bodyAppend: body });
  message.bodyBytes += Buffer.byteLength(body);
  // Any blobs that it refers to have been staged, and have yet to be kept.
  message.blobIds.clear();
  state.messages.save(message);
  state.milestones.messages.add(message);
  emitWhole(state, message, to, true);
  return message;
}

/** Adds the empty reply that waits for the agent to read a prompt. */
export function addQueuedReply(
  state: AgentState,
  conversation: ConversationRow,
  id: string,
  replyTo: string | null,
): void {
  addMessage(state, conversation, { id, type: REPLY_TYPE, role: "agent", state: "streaming", replyTo });
}

/** Applies, logs and announces a patch that has been checked. An agent does not hear its own patches. */
export function patchMessage(
  state: AgentState,
  message: StoredMessage,
  patch: StoredPatch,
  to: ChatEvent["to"] = "people",
  receipt?: Receipt,
): void {
  advance(message, patch, state, receipt);
  // The log holds no more than a patch, so a change to the writer, to a deadline or to an annotation needs the row.
  const needsRow =
    (patch.state ?? patch.stopRequested ?? patch.queued ?? patch.away ?? patch.annotations) !== undefined;
  if (needsRow) state.messages.save(message);
  else state.messages.record(message, patch, receipt);
  if (message.clearId !== null) return;
  if (patch.state || patch.approval || patch.stopRequested) noteMilestone(state, message, patch);
  if (isAppend(patch)) emit(state, message, "message", to, deltaEvent(message, patch));
  else {
    const shared = patch.annotations && patchedEvent(message, { ...patch, annotations: undefined }, state.now);
    emit(state, message, "patch", to, patchedEvent(message, patch, state.now), shared);
  }
}

function noteMilestone({ milestones }: AgentState, reply: StoredMessage, { approval }: StoredPatch): void {
  milestones.messages.add(reply);
  if (reply.state !== "streaming") milestones.ended.add(reply);
  if (approval && needsPerson(approval)) milestones.asked.set(approval, reply);
}

/** Marks a reply as away until a time or, with `null`, as no longer away. */
export function setAway(state: AgentState, reply: StoredMessage, until: number | null): void {
  reply.awayUntil = until;
  patchMessage(state, reply, { away: until !== null });
}

/** Changes how a message ended. Only a prompt can, when it is withdrawn or turns out to have been heard. */
export function restate(state: AgentState, prompt: StoredMessage, ending: FinalState, stopReason?: string): void {
  advance(Object.assign(prompt, { stopReason }), { state: ending }, state);
  state.messages.save(prompt);
  emitWhole(state, prompt, "people");
}

/** Publishes a stored prompt to its agent. */
export function showToAgent(state: AgentState, prompt: StoredMessage): void {
  emitWhole(state, prompt, "agent", true);
}

const isAppend = (patch: StoredPatch): boolean =>
  patch.bodyAppend !== undefined &&
  (patch.body ?? patch.parts ?? patch.partCount ?? patch.state ?? patch.stopReason) === undefined;

function deltaEvent(
  { id, conversationId, agentId, revision }: StoredMessage,
  { bodyAppend = "", bodyFrom }: StoredPatch,
): LongText {
  const message = { id, conversationId, senderId: agentId, revision };
  if (typeof bodyAppend === "string")
    return JSON.stringify({ type: "message.delta", data: { message, bodyAppend, bodyFrom } });
  const data = jsonObject({ message, bodyFrom }, { bodyAppend: jsonString([bodyAppend]) });
  return jsonObject({ type: "message.delta" }, { data });
}

function patchedEvent(
  message: StoredMessage,
  { body, bodyAppend, parts, ...rest }: StoredPatch,
  now: number,
): LongText {
  const { id, conversationId, senderId, revision } = message;
  const patch = jsonObject(rest, {
    body: body === undefined ? undefined : jsonString([body]),
    bodyAppend: bodyAppend === undefined ? undefined : jsonString([bodyAppend]),
    parts: parts && jsonArray(parts.map(([index, part]) => joinText([`[${index},`, part, "]"]))),
  });
  const data = jsonObject({ message: { id, conversationId, senderId, revision, updatedAt: isoTime(now) } }, { patch });
  return jsonObject({ type: "message.patched" }, { data });
}

function emitWhole(state: AgentState, message: StoredMessage, to: ChatEvent["to"], isNew = false): void {
  const shared = (message.metadata ?? message.usage) ? wholeMessageEvent(sharedMessage(message), isNew) : undefined;
  emit(state, message, "message", to, wholeMessageEvent(message, isNew), shared);
}

function emit(
  state: AgentState,
  message: StoredMessage,
  kind: ChatEvent["kind"],
  to: ChatEvent["to"],
  json: LongText,
  sharedJson?: LongText,
): void {
  const { conversationId, ownerId, id: messageId, revision } = message;
  state.emit({ kind, to, conversationId, ownerId, messageId, revision, version: state.version, json, sharedJson });
}
