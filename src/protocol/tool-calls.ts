// What has become of the tool calls in a message. A part is whatever JSON an agent has sent, so no shape is trusted.

import type { Approval, MessageDraft, MessageState } from "./message.js";
import { integerOf } from "./part-fields.js";

/** A call is `waiting` for its approval, and `unfinished` if its reply ended before it did. */
export type ToolState = "pending" | "waiting" | "running" | "completed" | "failed" | "denied" | "unfinished";

/** A tool call as people should see it. Its part's own `state` is only the agent's last word, which Stop leaves as it was. */
export interface ToolCall {
  state: ToolState;
  /** The index of its `tool_result` part. Unless the call has ended, that is only its output so far. */
  resultIndex?: number;
  /** The indexes of its `tool_output` parts, in order. */
  outputIndexes: number[];
  /** The indexes of the diffs that name it. */
  diffIndexes: number[];
  /** The last approval or question that names it. */
  approval?: Approval;
}

type Fields = Record<string, unknown>;

/**
 * The index of the call that each approval is for. Models reuse ids, so that is the last call with its id from before
 * the approval, or else the first after it.
 */
export function callIndexes({ parts, approvals }: Pick<MessageDraft, "parts" | "approvals">): Map<Approval, number> {
  const indexes = new Map<Approval, number>();
  const named = approvals.filter(({ toolUseId }) => toolUseId !== undefined).sort((a, b) => a.partCount - b.partCount);
  if (named.length === 0) return indexes;
  const ids = Array.from(parts, (part) => (Object(part).type === "tool_use" ? Object(part).id : undefined));
  const nearest = new Map<unknown, number>(ids.map((id, index) => [id, index] as const).reverse());
  let passed = 0;
  for (const approval of named) {
    for (; passed < Math.min(approval.partCount, ids.length); passed++) nearest.set(ids[passed], passed);
    const index = nearest.get(approval.toolUseId);
    if (index !== undefined) indexes.set(approval, index);
  }
  return indexes;
}

/** Each `tool_use` part's call, by the part's index. A call gets the first result that names it. */
export function toolCalls(
  { parts, approvals }: Pick<MessageDraft, "parts" | "approvals">,
  replyState: MessageState,
): Map<number, ToolCall> {
  const approvalOf = new Map([...callIndexes({ parts, approvals })].map(([approval, index]) => [index, approval]));
  const latest = new Map<unknown, { use: Fields; call: ToolCall }>();
  const calls = new Map<number, ToolCall>();
  parts.forEach((part, index) => {
    const fields: Fields = Object(part);
    const { type, id, kind } = fields;
    if (type === "tool_use") {
      const approval = approvalOf.get(index);
      const state = stateOf(fields, undefined, approval, replyState);
      const call = { state, outputIndexes: [], diffIndexes: [], approval };
      calls.set(index, call);
      if (id !== undefined) latest.set(id, { use: fields, call });
    } else if (type === "tool_output") latest.get(fields.tool_use_id)?.call.outputIndexes.push(index);
    else if (type === "custom" && kind === "diff")
      latest.get(Object(fields.data).toolUseId)?.call.diffIndexes.push(index);
    const named = type === "tool_result" ? latest.get(fields.tool_use_id) : undefined;
    if (!named || named.call.resultIndex !== undefined) return;
    named.call.resultIndex = index;
    named.call.state = stateOf(named.use, fields, named.call.approval, replyState);
  });
  return calls;
}

/** Whether a `tool_result` part tells of a failure. */
export function isFailure(result: unknown): boolean {
  const { is_error: isError, exit_code: exitCode }: Fields = Object(result);
  return isError === true || Boolean(integerOf(exitCode));
}

function stateOf(
  call: Fields,
  result: Fields | undefined,
  approval: Approval | undefined,
  reply: MessageState,
): ToolState {
  const isLive = reply === "streaming";
  if (approval?.state === "pending") return isLive ? "waiting" : "unfinished";
  const hasFailed = call.state === "failed" || isFailure(result);
  if (call.state === "completed" && !hasFailed) return "completed";
  // Agents report a call that was denied as one that has failed.
  if (approval?.options.find(({ id }) => id === approval.optionId)?.kind.startsWith("reject")) return "denied";
  if (call.state === "interrupted") return "unfinished";
  if (hasFailed) return "failed";
  if (approval?.state === "cancelled") return "unfinished";
  const isUnderWay = call.state === "pending" || call.state === "running";
  // An agent that gives a result and then completes its reply need not go back to change the call's state.
  if (result && (!isUnderWay || reply === "completed")) return "completed";
  if (!isLive) return "unfinished";
  return call.state === "pending" ? "pending" : "running";
}
