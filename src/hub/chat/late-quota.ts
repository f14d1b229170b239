// A reply's size is unknown when its prompt is accepted, so a queue of prompts could take a user far past the quota.

import type { AgentState } from "../ledger/agent-state.js";
import { isPastQuota } from "../records/quota.js";
import type { DeliveryRow } from "../storage/tables.js";
import { findMessage } from "./messages.js";
import { isPrompt } from "./queue.js";
import { endReply } from "./replies.js";

/** Fails the reply to a prompt that no agent has read yet, if its sender is past the quota. Answers whether it did. */
export async function failIfPastQuota(state: AgentState, row: DeliveryRow): Promise<boolean> {
  const { conversationId, requestId, replyId } = row;
  if (!isPrompt(row) || row.readAt !== null || row.starts > 0 || requestId === null || replyId === null) return false;
  const { senderId } = await findMessage(state, conversationId, requestId);
  if (!(await isPastQuota(state.session, state.core.limits, senderId))) return false;
  await endReply(state, await findMessage(state, conversationId, replyId), "failed", "quota_exceeded");
  return true;
}
