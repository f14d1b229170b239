// What becomes of the replies and deliveries of a process that is away, is draining or has gone.

import type { AgentState } from "../ledger/agent-state.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { can, type Lease } from "../records/leases.js";
import { query } from "../storage/query.js";
import type { DeliveryRow, LeaseRow } from "../storage/tables.js";
import { IS_STREAMING, patchMessage, setAway } from "./messages.js";
import { ACKED, awaitsResume, isPrompt, mayHaveStarted, promptOf, RENEW_WAIT_MS, takes } from "./queue.js";
import { endReply } from "./replies.js";
import { takeClaimedSteers } from "./steering.js";

/** A reply that brings its process down must not do so for ever. */
const MAX_RESUMES = 3;

const UNREAD = { epoch: null, offeredAt: null, readAt: null };

const writtenBy = query((db, p: Lease) =>
  db
    .selectFrom("messages")
    .select(["conversationId", "id"])
    .where(IS_STREAMING)
    .where("agentId", "=", p.agentId)
    .where("writerEpoch", "=", p.epoch),
);

/** The replies that a lease is writing. The rule must run alone. */
async function* repliesOf(state: AgentState, lease: LeaseRow): AsyncGenerator<StoredMessage> {
  for (const { conversationId, id } of await state.session.read(writtenBy(lease))) {
    const reply = await state.message(conversationId, id);
    if (reply?.state === "streaming" && reply.writerEpoch === lease.epoch) yield reply;
  }
}

/** Marks a lease's replies as away until a time or, with `null`, as no longer away. */
export async function markAway(state: AgentState, lease: LeaseRow, until: number | null): Promise<void> {
  for await (const reply of repliesOf(state, lease)) {
    if (until !== null && reply.stopRequested) await endReply(state, reply, "cancelled", "user_stop");
    else if (reply.awayUntil !== until) setAway(state, reply, until);
  }
}

/** Frees the prompts that were meant for a lease, or that it has read, and that it has not started. */
export async function returnUnstarted(state: AgentState, lease: LeaseRow): Promise<void> {
  const queue = await state.deliveries();
  for (const prompt of queue.all()) {
    if (!isPrompt(prompt) || prompt.epoch !== lease.epoch || prompt.acked) continue;
    if (prompt.readAt !== null && !can(lease, "ackBeforeStart")) continue;
    // Only the process that asked for a reply has its handler.
    queue.update(prompt, prompt.requestId ? UNREAD : { readAt: null });
    const reply = awaitsResume(prompt) ? undefined : await replyOf(state, prompt);
    if (!reply || reply.queued) continue;
    reply.writerEpoch = null;
    patchMessage(state, reply, { queued: true });
  }
}

/** A reply that waits for an answer while its process stops in order has brought nothing down, so its count starts again. */
export async function forgetResumesOfWaiting(state: AgentState, lease: LeaseRow): Promise<void> {
  const queue = await state.deliveries();
  for await (const reply of repliesOf(state, lease)) {
    const prompt = promptOf(queue, reply);
    const waits = reply.approvals.some((approval) => approval.state === "pending");
    if (prompt && prompt.starts > 1 && waits) queue.update(prompt, { starts: 1 });
  }
}

/** Settles what a lease leaves behind. */
export async function settleLease(state: AgentState, lease: LeaseRow): Promise<void> {
  await returnUnstarted(state, lease);
  const queue = await state.deliveries();
  for await (const reply of repliesOf(state, lease)) {
    const prompt = promptOf(queue, reply);
    const isOverdue = (reply.awayUntil ?? Infinity) < state.now;
    if (!prompt?.requestId || prompt.starts > MAX_RESUMES || isOverdue || !mayBeResumed(state)) {
      await endReply(state, reply, "failed", "agent_lost");
    } else if (reply.stopRequested) await endReply(state, reply, "cancelled", "user_stop");
    else {
      queue.update(prompt, { ...UNREAD, acked: 0, starts: Math.max(1, prompt.starts) });
      // However little time was left, the successor gets a lease period in which to read the prompt.
      const until = Math.max(reply.awayUntil ?? state.now + lease.awayMs, state.now + state.core.leaseMs);
      setAway(state, reply, until);
      await takeClaimedSteers(state, reply);
    }
  }
  for (const delivery of queue.all()) {
    if (delivery.epoch !== lease.epoch) continue;
    if (isPrompt(delivery)) await abandon(state, delivery);
    else if (delivery.replyId !== null || !takes(state.agent, delivery.method)) queue.remove(delivery);
    else queue.update(delivery, UNREAD);
  }
}

/** With no process there, the next is expected to be like the last. */
function mayBeResumed({ agent, leases: { takers } }: AgentState): boolean {
  return (takers.length > 0 ? takers : [agent]).some((taker) => can(taker, "resumeReplies"));
}

/** Ends the replies that wait to be resumed, if the processes that have come cannot do that. */
export async function abandonUnresumable(state: AgentState): Promise<void> {
  if (mayBeResumed(state)) return;
  for (const delivery of (await state.deliveries()).all()) if (awaitsResume(delivery)) await abandon(state, delivery);
}

/** Ends every prompt of an agent that will never read them. */
export async function abandonQueue(state: AgentState): Promise<void> {
  const queue = await state.deliveries();
  for (const delivery of queue.all()) {
    queue.remove(delivery);
    await abandon(state, delivery);
  }
}

const quietAgents = query((db, p: { before: number }) =>
  db
    .selectFrom("deliveries")
    .select("agentId")
    .distinct()
    .where("method", "=", "session/prompt")
    .where("readAt", "<", p.before)
    .where("acked", "!=", ACKED.started),
);

/** The agents for which `abandonQuietReplies` may find something. */
export const agentsWithQuietReplies = (now: number): ReturnType<typeof quietAgents> =>
  quietAgents({ before: now - RENEW_WAIT_MS });

/**
 * A plain harness never gets a prompt twice, and renews each until it has finished. If it has stopped renewing one and
 * does not write its reply either, then it lost the answer to its read, or its last patch failed.
 */
export async function abandonQuietReplies(state: AgentState): Promise<void> {
  const before = state.now - RENEW_WAIT_MS;
  for (const delivery of (await state.deliveries()).all()) {
    if (!isPrompt(delivery) || delivery.acked === ACKED.started || (delivery.readAt ?? before) >= before) continue;
    if (awaitsResume(delivery) || !mayHaveStarted(state, delivery)) continue;
    if (((await replyOf(state, delivery))?.updatedAt ?? 0) < before) await abandon(state, delivery);
  }
}

const replyOf = async (state: AgentState, delivery: DeliveryRow): Promise<StoredMessage | undefined> =>
  delivery.replyId ? state.message(delivery.conversationId, delivery.replyId) : undefined;

async function abandon(state: AgentState, delivery: DeliveryRow): Promise<void> {
  const reply = await replyOf(state, delivery);
  if (reply) await endReply(state, reply, "failed", "agent_lost");
}
