// What has become of the tool calls in a message. A part is whatever JSON an agent has sent, so no shape is trusted.

import type { Approval, MessageDraft, MessageState } from "./message.js";

/** A call is `waiting` for its approval, and `unfinished` if its reply ended before it did. */
export type ToolState = "pending" | "waiting" | "running" | "completed" | "failed" | "denied" | "unfinished";

/** A tool call as people should see it. Its part's own `state` is only the agent's last word, which Stop leaves as it was. */
export interface ToolCall {
  state: ToolState;
  /** The index of its `tool_result` part. Unless the call has ended, that is only its output so far. */
  resultIndex?: number;
}

type Fields = Record<string, unknown>;

/** Each `tool_use` part's call, by the part's index. A call gets the first result that names it. */
export function toolCalls(
  { parts, approvals }: Pick<MessageDraft, "parts" | "approvals">,
  replyState: MessageState,
): Map<number, ToolCall> {
  const approvalOf = new Map<unknown, Approval>(approvals.map((approval) => [approval.toolUseId, approval]));
  approvalOf.delete(undefined);
  const unanswered = new Map<unknown, number>();
  const calls = new Map<number, ToolCall>();
  function settle(index: number, resultIndex?: number): void {
    const call: Fields = Object(parts[index]);
    const result = resultIndex === undefined ? undefined : (parts[resultIndex] as Fields);
    calls.set(index, { state: stateOf(call, result, approvalOf.get(call.id), replyState), resultIndex });
  }
  parts.forEach((part, index) => {
    const { type, id, tool_use_id: callId }: Fields = Object(part);
    if (type === "tool_use") {
      settle(index);
      if (id !== undefined) unanswered.set(id, index);
    }
    const callIndex = type === "tool_result" ? unanswered.get(callId) : undefined;
    if (callIndex === undefined) return;
    unanswered.delete(callId);
    settle(callIndex, index);
  });
  return calls;
}

function stateOf(
  call: Fields,
  result: Fields | undefined,
  approval: Approval | undefined,
  reply: MessageState,
): ToolState {
  const isLive = reply === "streaming";
  if (approval?.state === "pending") return isLive ? "waiting" : "unfinished";
  const hasFailed = call.state === "failed" || result?.is_error === true;
  if (call.state === "completed" && !hasFailed) return "completed";
  // Agents report a call that was denied as one that has failed.
  if (approval?.options.find(({ id }) => id === approval.optionId)?.kind.startsWith("reject")) return "denied";
  if (hasFailed) return "failed";
  if (approval?.state === "cancelled") return "unfinished";
  const isUnderWay = call.state === "pending" || call.state === "running";
  // An agent that gives a result and then completes its reply need not go back to change the call's state.
  if (result && (!isUnderWay || reply === "completed")) return "completed";
  if (!isLive) return "unfinished";
  return call.state === "pending" ? "pending" : "running";
}
