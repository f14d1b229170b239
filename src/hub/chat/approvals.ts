// An agent's requests for approval, and its questions. They are patches of its reply, so viewers follow and repair them like text.

import canonicalize from "canonicalize";
import { Refusal } from "../../protocol/errors.js";
import type { Approval, ApprovalAnswer, ApprovalRequest } from "../../protocol/message.js";
import { checkPatch } from "../../protocol/patch.js";
import { type Answers, answerProblem, answerTo, isSecret } from "../../protocol/questions.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { findMessage, patchMessage } from "./messages.js";
import { enqueue } from "./queue.js";
import { notWriter } from "./replies.js";
import { lackOfStreamingRoom } from "./streaming-room.js";

/** Names one approval of one reply. */
export interface ApprovalRef {
  conversationId: string;
  messageId: string;
  approvalId: string;
}

const approvalOf = (reply: StoredMessage, id: string): Approval | undefined =>
  reply.approvals.find((approval) => approval.id === id);

function isSameRequest(earlier: Approval, request: ApprovalRequest): boolean {
  const { id, state, optionId, answers, answeredBy, reason, bodyOffset, partCount, ...asked } = earlier;
  return canonicalize({ ...asked, quiet: undefined }) === canonicalize({ ...request, quiet: undefined });
}

async function findApproval(
  state: AgentState,
  ref: ApprovalRef,
): Promise<{ reply: StoredMessage; approval: Approval }> {
  const reply = await findMessage(state, ref.conversationId, ref.messageId);
  const approval = approvalOf(reply, ref.approvalId);
  if (!approval) throw new Refusal("not_found", `this reply has no approval ${JSON.stringify(ref.approvalId)}`);
  return { reply, approval };
}

async function requireRoomFor(state: AgentState, reply: StoredMessage, addition: object): Promise<void> {
  const { replyApprovalsLength } = state.core.limits;
  const { length } = JSON.stringify(addition);
  if (reply.approvalsLength + length > replyApprovalsLength) {
    throw new Refusal("too_large", `a reply may hold ${replyApprovalsLength} characters of approvals and questions`);
  }
  const lack = await lackOfStreamingRoom(state, reply, length);
  if (lack) throw lack;
}

export async function askApproval(state: AgentState, ref: ApprovalRef, request: ApprovalRequest): Promise<Approval> {
  const reply = await findMessage(state, ref.conversationId, ref.messageId);
  const earlier = approvalOf(reply, ref.approvalId);
  const ended = checkPatch(reply, {});
  if (ended) throw ended;
  if (reply.writerEpoch !== state.caller.epoch) throw notWriter(reply);
  // An answer that was given for one thing must never count for another.
  if (earlier && !isSameRequest(earlier, request)) {
    throw new Refusal("idempotency_conflict", `this reply has asked something else under the id ${ref.approvalId}`);
  }
  if (earlier?.state === "pending" && earlier.quiet && !request.quiet) {
    const { quiet, ...approval } = earlier;
    patchMessage(state, reply, { approval });
    return approval;
  }
  // An agent asks again before it acts on an answer, which no longer counts once someone has pressed Stop.
  if (earlier)
    return reply.stopRequested ? { ...earlier, state: "cancelled", optionId: undefined, answers: undefined } : earlier;

  const approval: Approval = {
    ...request,
    id: ref.approvalId,
    state: reply.stopRequested ? "cancelled" : "pending",
    bodyOffset: reply.bodyBytes,
    partCount: reply.parts.length,
  };
  await requireRoomFor(state, reply, approval);
  patchMessage(state, reply, { approval });
  return approval;
}

/** Closes an approval that the agent no longer waits for. An answer that came first stands. */
export async function withdrawApproval(state: AgentState, ref: ApprovalRef): Promise<Approval> {
  const { reply, approval } = await findApproval(state, ref);
  if (approval.state !== "pending") return approval;
  const cancelled: Approval = { ...approval, state: "cancelled" };
  patchMessage(state, reply, { approval: cancelled });
  return cancelled;
}

/** All but the secrets. Refuses answers that do not fit the form. */
function answersToKeep({ fields }: Approval, answers: Answers): Answers {
  if (!fields) throw new Refusal("invalid_request", "this approval is no question; choose one of its options");
  const refuse = (field: string, problem: string): never => {
    throw new Refusal("invalid_request", `the field ${JSON.stringify(field)} ${problem}`, { field });
  };
  const given = Object.entries(answers).filter(
    ([id]) => !isSecret(fields.find((field) => field.id === id) ?? refuse(id, "is not in this question")),
  );
  for (const field of fields) {
    const problem = answerProblem(field, answerTo(field, answers));
    if (problem) refuse(field.id, problem);
  }
  return Object.fromEntries(given);
}

/** The first answer wins, and is the only one that reaches the agent. */
export async function answerApproval(
  state: AgentState,
  ref: ApprovalRef,
  { optionId, answers, reason }: ApprovalAnswer & Pick<Approval, "reason">,
  userId: string,
): Promise<Approval> {
  const { reply, approval } = await findApproval(state, ref);
  if (approval.state !== "pending") throw new Refusal("approval_closed", `the approval has been ${approval.state}`);
  const kept = answers && answersToKeep(approval, answers);
  if (!answers && !approval.options.some(({ id }) => id === optionId)) {
    throw new Refusal("invalid_request", `the approval has no option ${JSON.stringify(optionId)}`);
  }
  const answered: Approval = { ...approval, state: "answered", optionId, answers: kept, answeredBy: userId, reason };
  if (kept || reason) await requireRoomFor(state, reply, { kept, reason });
  patchMessage(state, reply, { approval: answered });
  const hasSecrets = answers && approval.fields?.some(isSecret);
  const params = { approvalId: approval.id, optionId, answers, hasSecrets };
  await enqueue(state, "session/approval", ref.conversationId, { replyId: reply.id, params });
  return answered;
}
