// Keeps each conversation's attention and last line in step with its messages, in the commit that changes them.

import type { Attention } from "../../protocol/inbox.js";
import { needsPerson } from "../../protocol/message.js";
import { STEERED } from "../../protocol/steers.js";
import { changeConversation } from "../chat/conversations.js";
import { hasPrompts } from "../chat/queue.js";
import { runningReply } from "../chat/replies.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { isSuperseded } from "../records/edits.js";
import type { ConversationRow } from "../storage/tables.js";
import { lineAmong, shortLine, storedLine } from "./last-line.js";

export type Standing = Pick<ConversationRow, "waitingReplyId" | "lastLine"> & { attention: Attention };

/** `messages` are the ones that have just changed, oldest first. */
export async function standingOf(
  state: AgentState,
  conversation: ConversationRow,
  messages: StoredMessage[],
): Promise<Standing> {
  const { id, waitingReplyId } = conversation;
  const others = [await runningReply(state, id), waitingReplyId ? await state.message(id, waitingReplyId) : undefined];
  const streaming = [...others, ...messages].flatMap((message) => (message?.state === "streaming" ? message : []));
  for (const reply of streaming) {
    const asked = reply.approvals.find(needsPerson);
    if (asked) return { attention: "waiting", waitingReplyId: reply.id, lastLine: shortLine(asked.title) };
  }
  const isRewritten = state.milestones.rewritten.has(id);
  // The prompts that were queued behind a failure do not hide it. Only a new message does.
  if (conversation.attention === "failed" && !isRewritten && messages.every(({ revision }) => revision > 1)) {
    return { attention: "failed", waitingReplyId: null, lastLine: conversation.lastLine };
  }
  const isLineStale = isRewritten || waitingReplyId !== null || conversation.attention === null;
  const lastLine =
    (await lineAmong(state.session, messages)) ??
    (isLineStale ? await storedLine(state, conversation) : conversation.lastLine);
  const outcomes = isRewritten ? [] : messages.map(outcomeOf);
  let attention: Attention = outcomes.includes("unread") ? "unread" : "idle";
  if (streaming.length > 0 || (await hasPrompts(state, id))) attention = "working";
  if (outcomes.includes("failed")) attention = "failed";
  return { attention, waitingReplyId: null, lastLine };
}

/** Someone who has pressed Stop needs no telling. */
function outcomeOf({ role, state, stopReason }: StoredMessage): Attention {
  if (role !== "agent" || state === "streaming" || stopReason === "user_stop" || stopReason === STEERED) return "idle";
  return state === "failed" || state === "cancelled" ? "failed" : "unread";
}

/** Answers the conversations that now have something new to tell their person. */
export async function updateAttention(state: AgentState): Promise<ConversationRow[]> {
  const changed = new Map<string, StoredMessage[]>([...state.milestones.rewritten].map((id) => [id, []]));
  for (const message of state.milestones.messages) {
    const { conversationId } = message;
    if (!changed.get(conversationId)?.push(message)) changed.set(conversationId, [message]);
  }
  const updates = [...changed].map(async ([id, messages]): Promise<ConversationRow[]> => {
    const conversation = await state.findConversation(id);
    if (!conversation || conversation.uncopied !== null) return [];
    const standing = await standingOf(
      state,
      conversation,
      messages.filter(({ offset }) => !isSuperseded(conversation, offset)).sort((a, b) => a.offset - b.offset),
    );
    const { attention, lastLine, waitingReplyId } = standing;
    const isSame =
      attention === conversation.attention &&
      lastLine === conversation.lastLine &&
      waitingReplyId === conversation.waitingReplyId;
    if (isSame && attention !== "unread") return [];
    const isNews = attention !== "working" && attention !== "idle";
    const changes = { ...standing, unseen: isNews ? 1 : 0, lastActivityAt: state.now };
    // Whatever goes on in an archived conversation brings it back.
    changeConversation(state, conversation, attention === "idle" ? changes : { ...changes, archived: 0 }, "activity");
    return isNews ? [conversation] : [];
  });
  return (await Promise.all(updates)).flat();
}

/** Notes that its person has seen a conversation, as it was at `seenAt`. Later news stays unseen. */
export async function markRead(
  state: AgentState,
  conversation: ConversationRow,
  seenAt = Infinity,
): Promise<ConversationRow> {
  if (!conversation.unseen || conversation.lastActivityAt > seenAt) return { ...conversation };
  const otherwise = (await hasPrompts(state, conversation.id)) ? "working" : "idle";
  const attention = conversation.attention === "waiting" ? "waiting" : otherwise;
  return changeConversation(state, conversation, { attention, unseen: 0 }, "activity");
}
