// New messages: a person's prompt, and what an agent posts by itself.

import type { SentPrompt } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import { PROMPT_TYPE, type PromptContent } from "../../protocol/message.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { findAttachments } from "./attachments.js";
import { changeConversation } from "./conversations.js";
import { addMessage, addQueuedReply, findMessage } from "./messages.js";
import { enqueue, isPrompt, requireRoom, takes } from "./queue.js";
import { endReply } from "./replies.js";

const TITLE_LENGTH = 60;

export interface Prompt {
  text: string;
  attachmentIds: string[];
  senderId: string;
  key?: string;
}

const keyConflict = (): Refusal =>
  new Refusal("idempotency_conflict", "this Idempotency-Key has been used for another message");

/** Stores a prompt, its reply and its delivery in one commit. */
export async function sendPrompt(agentState: AgentState, conversationId: string, prompt: Prompt): Promise<SentPrompt> {
  const { text, attachmentIds, senderId, key } = prompt;
  const { limits } = agentState.core;
  const conversation = await agentState.conversation(conversationId);
  const requestId = newId("msg", key && `${conversationId} ${key}`);
  const earlier = key ? await agentState.message(conversationId, requestId) : undefined;
  const sameIds = (): SentPrompt => ({ requestId, replyId: earlier?.replyId ?? undefined });
  if (earlier?.clearId) return sameIds();

  const attachments = await findAttachments(agentState.session, conversationId, attachmentIds);
  const content = JSON.stringify({ message: text, ...(attachments[0] && { attachments }) } satisfies PromptContent);
  if (earlier) {
    if (earlier.content !== content) throw keyConflict();
    return sameIds();
  }
  if (agentState.agent.revokedAt !== null) throw new Refusal("forbidden", "this conversation's agent has been revoked");
  await requireRoom(agentState);
  if (
    (await agentState.deliveries()).of(conversationId).filter(isPrompt).length >= limits.queuedPromptsPerConversation
  ) {
    const problem = `${limits.queuedPromptsPerConversation} prompts are waiting in this conversation; stop some, or wait`;
    throw new Refusal("queue_full", problem);
  }

  const replyId = takes(agentState.agent, "session/prompt") ? newId("msg") : undefined;
  const request = { id: requestId, type: PROMPT_TYPE, senderId, content, body: text, replyId: replyId ?? null };
  addMessage(agentState, conversation, { role: "user", state: "completed", ...request });
  if (replyId) addQueuedReply(agentState, conversation, replyId, requestId);
  await enqueue(agentState, "session/prompt", conversationId, { requestId, replyId });
  changeConversation(agentState, conversation, { title: conversation.title ?? titleFrom(text) }, "activity");
  return { requestId, replyId };
}

function titleFrom(text: string): string | null {
  const words = text
    .trimStart()
    .slice(0, 4 * TITLE_LENGTH)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  const characters = [...words];
  return (
    (characters.length > TITLE_LENGTH ? `${characters.slice(0, TITLE_LENGTH - 1).join("")}…` : words).toWellFormed() ||
    null
  );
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
  agentState: AgentState,
  conversationId: string,
  { id, type, content, body, replyTo, streams }: Post,
): Promise<{ message: StoredMessage; isRepeat: boolean }> {
  const conversation = await agentState.conversation(conversationId);
  const earlier = await agentState.message(conversationId, id);
  if (earlier) {
    const isSame = earlier.role === "agent" && earlier.type === type && earlier.replyTo === (replyTo ?? null);
    if (!isSame || (earlier.clearId === null && earlier.content !== content)) throw keyConflict();
    return { message: earlier, isRepeat: true };
  }
  if (replyTo !== undefined) await findMessage(agentState, conversationId, replyTo);

  const writing = streams
    ? { state: "streaming" as const, writerEpoch: agentState.agent.epoch }
    : { state: "completed" as const, body };
  const message = addMessage(agentState, conversation, {
    id,
    type,
    role: "agent",
    content,
    replyTo: replyTo ?? null,
    ...writing,
  });
  if (!takes(agentState.agent, "session/prompt")) await markAnswered(agentState, conversationId, replyTo);
  changeConversation(agentState, conversation, {}, "activity");
  return { message, isRepeat: false };
}

/** An agent without `session/prompt` answers the prompt that it names or, if it names none, every one so far. */
async function markAnswered(agentState: AgentState, conversationId: string, requestId?: string): Promise<void> {
  const queue = await agentState.deliveries();
  for (const prompt of queue.of(conversationId).filter(isPrompt)) {
    if (requestId !== undefined && prompt.requestId !== requestId) continue;
    queue.remove(prompt);
    // A prompt from before the agent's first registration has a reply that nobody will write.
    const unused = prompt.replyId === null ? undefined : await agentState.message(conversationId, prompt.replyId);
    if (unused) await endReply(agentState, unused, "cancelled", "superseded");
  }
}

/** The prompts that an agent without `session/prompt` has yet to answer, oldest first. */
export async function unansweredPrompts(agentState: AgentState): Promise<{ conversationId: string; id: string }[]> {
  if (takes(agentState.agent, "session/prompt")) return [];
  const prompts = [...(await agentState.deliveries()).all()].filter(isPrompt);
  return prompts.map(({ conversationId, requestId }) => ({ conversationId, id: requestId as string }));
}
