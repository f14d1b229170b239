// New messages: a person's prompt, and what an agent starts or posts by itself.

import type { SentPrompt } from "../../protocol/app-api.js";
import type { JsonObject } from "../../protocol/app-data.js";
import { Refusal } from "../../protocol/errors.js";
import { isWithdrawn, PROMPT_TYPE, type PromptContent, REPLY_TYPE } from "../../protocol/message.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import { appDataLength, type StoredMessage } from "../ledger/stored-message.js";
import { ROW_BYTES } from "../storage/storage-use.js";
import { findAttachments } from "./attachments.js";
import { charge } from "./charges.js";
import { changeConversation } from "./conversations.js";
import { addMessage, addQueuedReply, findMessage, restate } from "./messages.js";
import { enqueue, isPrompt, requireRoom, takes } from "./queue.js";
import { endReply } from "./replies.js";
import { lackOfStreamingRoom } from "./streaming-room.js";
import { requireEditable, supersede, turnStartOf } from "./superseding.js";
import { titleFrom } from "./titles.js";

export interface Prompt {
  text: string;
  attachmentIds: string[];
  senderId: string;
  /** Kept with the delivery, so no viewer can be shown them, and they go when the reply ends. */
  claims?: JsonObject;
  /** JSON text. */
  context?: string | null;
  metadata?: string | null;
  /** The prompt that it is a new version of. */
  replaces?: StoredMessage;
  key?: string;
}

const keyConflict = (): Refusal =>
  new Refusal("idempotency_conflict", "this Idempotency-Key has been used for another message");

/** Stores a prompt, its reply and its delivery in one commit. */
export async function sendPrompt(state: AgentState, conversationId: string, prompt: Prompt): Promise<SentPrompt> {
  const { text, attachmentIds, senderId, claims, context = null, metadata = null, replaces, key } = prompt;
  const { promptBytes } = state.core.limits;
  const textBytes = Buffer.byteLength(text);
  if (textBytes + attachmentIds.length === 0) throw new Refusal("invalid_request", "a prompt needs text or a file");
  if (textBytes > promptBytes) {
    throw new Refusal("too_large", `a prompt may hold ${promptBytes} bytes; attach it as a file instead`);
  }
  const conversation = await state.conversation(conversationId);
  const requestId = newId("msg", key && `${conversationId} ${key}`);
  const earlier = key ? await state.message(conversationId, requestId) : undefined;
  const sameIds = (): SentPrompt => ({ requestId, replyId: earlier?.replyId ?? undefined });
  if (earlier?.clearId) return sameIds();

  const attachments = await findAttachments(state.session, conversationId, attachmentIds);
  const content = JSON.stringify({ message: text, ...(attachments[0] && { attachments }) } satisfies PromptContent);
  const sent = { content, context, metadata, supersedes: replaces ? turnStartOf(replaces) : null };
  if (earlier) {
    if (Object.entries(sent).some(([name, value]) => earlier[name as keyof typeof sent] !== value)) throw keyConflict();
    return sameIds();
  }
  if (state.agent.revokedAt !== null) throw new Refusal("forbidden", "this conversation's agent has been revoked");
  if (replaces) await requireEditable(state, conversation, replaces);
  await requireQueueRoom(state, conversationId);
  // Its reply is never cut short for the quota, but counts against the next prompt.
  await charge(state, senderId, textBytes + content.length + appDataLength(sent) + ROW_BYTES);
  if (replaces) await supersede(state, conversation, replaces, text);

  const replyId = takes(state.agent, "session/prompt") ? newId("msg") : undefined;
  const request = { id: requestId, type: PROMPT_TYPE, senderId, ...sent, body: text, replyId: replyId ?? null };
  // A prompt that has to wait can still be withdrawn, so its agent hears of it only when it is next.
  const to = replyId && (await state.deliveries()).of(conversationId).some(isPrompt) ? "people" : "both";
  addMessage(state, conversation, { role: "user", state: "completed", ...request }, to);
  if (replyId) addQueuedReply(state, conversation, replyId, requestId);
  const { ownerId } = conversation;
  await enqueue(state, "session/prompt", conversationId, { requestId, replyId, ownerId, params: { claims } });
  changeConversation(state, conversation, { title: conversation.title ?? titleFrom(text) }, "activity");
  return { requestId, replyId };
}

/** Queues a reply that no prompt asked for, behind the conversation's earlier ones. Asking again changes nothing. */
export async function queueUnpromptedReply(state: AgentState, conversationId: string, id: string): Promise<void> {
  if (!takes(state.agent, "session/prompt")) {
    throw new Refusal("forbidden", "this agent does not take session/prompt; post a message instead");
  }
  const conversation = await state.conversation(conversationId);
  const earlier = await state.message(conversationId, id);
  if (earlier && (earlier.type !== REPLY_TYPE || earlier.replyTo !== null)) throw keyConflict();
  if (earlier) return;
  await requireQueueRoom(state, conversationId);
  addQueuedReply(state, conversation, id, null);
  await enqueue(state, "session/prompt", conversationId, {
    replyId: id,
    epoch: state.caller.epoch,
    ownerId: conversation.ownerId,
  });
  changeConversation(state, conversation, {}, "activity");
}

/** Refuses if no further prompt can wait in a conversation. */
async function requireQueueRoom(state: AgentState, conversationId: string): Promise<void> {
  await requireRoom(state, (await state.conversation(conversationId)).ownerId);
  const { length } = (await state.deliveries()).of(conversationId).filter(isPrompt);
  if (length < state.core.limits.queuedPromptsPerConversation) return;
  throw new Refusal("queue_full", `${length} prompts are waiting in this conversation; stop some, or wait`);
}

export interface Post {
  id: string;
  type: string;
  /** JSON text. */
  content: string;
  /** The text that viewers show for a message that does not stream. */
  body: string;
  replyTo?: string;
  streams: boolean;
}

/** Stores an agent's own message, or finds it if the same one was posted before. */
export async function postMessage(
  state: AgentState,
  conversationId: string,
  { id, type, content, body, replyTo, streams }: Post,
): Promise<{ message: StoredMessage; isRepeat: boolean }> {
  const conversation = await state.conversation(conversationId);
  const earlier = await state.message(conversationId, id);
  if (earlier) {
    const isSame = earlier.role === "agent" && earlier.type === type && earlier.replyTo === (replyTo ?? null);
    if (!isSame || (earlier.clearId === null && earlier.content !== content)) throw keyConflict();
    return { message: earlier, isRepeat: true };
  }
  const answered = replyTo === undefined ? undefined : await findMessage(state, conversationId, replyTo);
  const lack = streams && (await lackOfStreamingRoom(state, undefined, content.length));
  if (lack) throw lack;
  const isBot = !takes(state.agent, "session/prompt");
  // A bot hears prompts at once, so one may have been withdrawn too late.
  if (isBot && answered && isWithdrawn(answered)) restate(state, answered, "completed");

  const writing = streams
    ? { state: "streaming" as const, writerEpoch: state.caller.epoch }
    : { state: "completed" as const, body };
  const message = addMessage(state, conversation, {
    id,
    type,
    role: "agent",
    content,
    replyTo: replyTo ?? null,
    ...writing,
  });
  if (!streams) state.milestones.ended.add(message);
  if (isBot) await markAnswered(state, conversationId, replyTo);
  changeConversation(state, conversation, {}, "activity");
  return { message, isRepeat: false };
}

/** An agent without `session/prompt` answers the prompt that it names or, if it names none, every one so far. */
async function markAnswered(state: AgentState, conversationId: string, requestId?: string): Promise<void> {
  const queue = await state.deliveries();
  for (const prompt of queue.of(conversationId).filter(isPrompt)) {
    if (requestId !== undefined && prompt.requestId !== requestId) continue;
    queue.remove(prompt);
    // A prompt from before the agent's first registration has a reply that nobody will write.
    const unused = prompt.replyId === null ? undefined : await state.message(conversationId, prompt.replyId);
    if (unused) await endReply(state, unused, "cancelled", "superseded");
  }
}

/** The prompts that an agent without `session/prompt` has yet to answer, oldest first. */
export async function unansweredPrompts(state: AgentState): Promise<{ conversationId: string; id: string }[]> {
  if (takes(state.agent, "session/prompt")) return [];
  const prompts = [...(await state.deliveries()).all()].filter(isPrompt);
  return prompts.map(({ conversationId, requestId }) => ({ conversationId, id: requestId as string }));
}
