// What an edit does to the turns that it replaces.

import { Refusal } from "../../protocol/errors.js";
import { STEERED } from "../../protocol/steers.js";
import { canEdit, SUPERSEDED } from "../../protocol/versions.js";
import type { AgentState } from "../ledger/agent-state.js";
import { promptText, type StoredMessage } from "../ledger/stored-message.js";
import { editsOf, type Gap, isSuperseded, withGap } from "../records/edits.js";
import type { ConversationRow } from "../storage/tables.js";
import { changeConversation } from "./conversations.js";
import { streamingIn } from "./history.js";
import { findMessage } from "./messages.js";
import { enqueue, isPrompt, mayHaveStarted, promptOf } from "./queue.js";
import { endReply, runningReply } from "./replies.js";
import { titleFrom } from "./titles.js";

/** The offset at which a prompt's turn began. All versions of the turn share it. */
export const turnStartOf = (prompt: StoredMessage): number => prompt.supersedes ?? prompt.offset;

/** Refuses unless this prompt can be replaced now. */
export async function requireEditable(
  state: AgentState,
  conversation: ConversationRow,
  prompt: StoredMessage,
): Promise<void> {
  const { id, runtimeSessionId } = conversation;
  if (!canEdit({ capabilities: JSON.parse(state.agent.capabilities) }, { sessionId: runtimeSessionId ?? undefined })) {
    const problem =
      "this agent has not said that it can go back in a conversation, so nothing can be edited or regenerated";
    throw new Refusal("not_offered", `${problem}; send a new prompt instead`);
  }
  if (isSuperseded(conversation, prompt.offset)) {
    throw new Refusal("superseded", "another edit has already replaced this prompt");
  }
  const reply = prompt.replyId === null ? undefined : await findMessage(state, id, prompt.replyId);
  const steer = (await runningReply(state, id))?.steers?.find((sent) => sent.id === prompt.id);
  if (reply?.stopReason === STEERED || steer?.state === "claimed") {
    throw new Refusal("already_steered", "this prompt is part of an earlier reply; edit that reply's prompt instead");
  }
  const { editsPerConversation } = state.core.limits;
  if (editsOf(conversation).count >= editsPerConversation) {
    throw new Refusal("too_large", `a conversation may be edited ${editsPerConversation} times; start a new one`);
  }
}

/** Takes a prompt and all that follows it out of the conversation. The next message must be the prompt that replaces it. */
export async function supersede(
  state: AgentState,
  conversation: ConversationRow,
  prompt: StoredMessage,
  newText: string,
): Promise<void> {
  await endWorkFrom(state, conversation, prompt.offset);
  const { count, gaps } = editsOf(conversation);
  const gap: Gap = [turnStartOf(prompt), conversation.latestOffset + 1];
  conversation.edits = JSON.stringify({ count: count + 1, gaps: withGap(gaps, gap) });
  state.milestones.rewritten.add(conversation.id);
  const text = promptText(prompt);
  const gaveTitle = gap[0] === conversation.boundaryOffset + 1 || conversation.title === titleFrom(text);
  if (gaveTitle && text !== newText && !conversation.titleChosen) {
    changeConversation(state, conversation, { title: null });
  }
}

/** Ends replies at once, without the grace of a Stop, since nobody would see their last words. */
async function endWorkFrom(state: AgentState, conversation: ConversationRow, offset: number): Promise<void> {
  const queue = await state.deliveries();
  for (const delivery of queue.of(conversation.id).filter(isPrompt)) {
    // It came while the agent was registered without `session/prompt`.
    const unanswered =
      delivery.replyId === null && (await findMessage(state, conversation.id, `${delivery.requestId}`));
    if (unanswered && unanswered.offset >= offset) queue.remove(delivery);
  }
  const replies = (await streamingIn(state, conversation)).filter((reply) => reply.offset >= offset);
  // The newest first, or the end of one would let the next one's prompt through to the agent.
  for (const reply of replies.sort((a, b) => b.offset - a.offset)) {
    const delivery = promptOf(queue, reply);
    const isAwaited = !delivery?.requestId || mayHaveStarted(state, delivery);
    await endReply(state, reply, "cancelled", SUPERSEDED);
    if (isAwaited)
      await enqueue(state, "session/cancel", conversation.id, { replyId: reply.id, epoch: delivery?.epoch });
  }
}
