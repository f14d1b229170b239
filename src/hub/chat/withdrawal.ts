// A prompt that is taken back before it starts stays in the conversation, marked, and no agent can read it.

import { isWithdrawn, WITHDRAWN } from "../../protocol/message.js";
import type { AgentState } from "../ledger/agent-state.js";
import { promptText, type StoredMessage } from "../ledger/stored-message.js";
import { changeConversation } from "./conversations.js";
import { findMessage, restate } from "./messages.js";
import { isPrompt, takes } from "./queue.js";
import { titleFrom } from "./titles.js";

export async function withdrawPrompt(state: AgentState, conversationId: string, id: string): Promise<void> {
  const prompt = await findMessage(state, conversationId, id);
  restate(state, prompt, "cancelled", WITHDRAWN);
  state.milestones.rewritten.add(conversationId);
  const conversation = await state.conversation(conversationId);
  // The agent can read the title.
  if (!conversation.titleChosen && conversation.title === titleFrom(promptText(prompt))) {
    changeConversation(state, conversation, { title: null });
  }
}

/** Tells which messages of a conversation its agent may read: no prompt that is withdrawn, or that is not yet due. */
export async function agentMayRead(
  state: AgentState,
  conversationId: string,
): Promise<(message: StoredMessage) => boolean> {
  const prompts = (await state.deliveries()).of(conversationId).filter(isPrompt);
  const waiting = takes(state.agent, "session/prompt") ? prompts.slice(1) : [];
  const hidden = new Set(waiting.flatMap(({ requestId, replyId }) => [requestId, replyId]));
  return (message) => !isWithdrawn(message) && !hidden.has(message.id);
}
