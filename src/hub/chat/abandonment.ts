// Ends the replies that nobody is left to write.

import type { AgentState } from "../ledger/agent-state.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { query } from "../storage/query.js";
import type { DeliveryRow } from "../storage/tables.js";
import { IS_STREAMING, patchMessage } from "./messages.js";
import { ACKED, acksBeforeStart, isPrompt, mayHaveStarted, promptOf, RENEW_WAIT_MS } from "./queue.js";
import { endReply } from "./replies.js";

const writtenReplies = query((db, p: { agentId: string }) =>
  db
    .selectFrom("messages")
    .select(["conversationId", "id"])
    .where(IS_STREAMING)
    .where("agentId", "=", p.agentId)
    .where("writerEpoch", "is not", null),
);

/** Settles what a lease leaves behind. Run it alone, while the agent's row still describes that lease. */
export async function abandonReplies(state: AgentState): Promise<void> {
  const queue = await state.deliveries();
  for (const { conversationId, id } of await state.session.read(writtenReplies({ agentId: state.agent.id }))) {
    const reply = (await state.message(conversationId, id)) as StoredMessage;
    const prompt = promptOf(queue, reply);
    if (prompt && !mayHaveStarted(state.agent, prompt)) {
      reply.writerEpoch = null;
      patchMessage(state, reply, { queued: true });
    } else await endReply(state, reply, "failed", "agent_lost");
  }
  for (const delivery of queue.all()) {
    if (delivery.method === "session/cancel" || delivery.method === "session/approval") queue.remove(delivery);
    // The handler of a reply that the agent asked for has gone with the lease.
    else if (isPrompt(delivery) && !delivery.requestId) await abandon(state, delivery);
    else if (delivery.readAt !== null) queue.update(delivery, { readAt: null });
  }
  state.wake();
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
  if (acksBeforeStart(state.agent)) return;
  const before = state.now - RENEW_WAIT_MS;
  for (const delivery of (await state.deliveries()).all()) {
    if (!isPrompt(delivery) || delivery.acked === ACKED.started || (delivery.readAt ?? before) >= before) continue;
    if (((await replyOf(state, delivery))?.updatedAt ?? 0) < before) await abandon(state, delivery);
  }
}

const replyOf = async (state: AgentState, delivery: DeliveryRow): Promise<StoredMessage | undefined> =>
  delivery.replyId ? state.message(delivery.conversationId, delivery.replyId) : undefined;

async function abandon(state: AgentState, delivery: DeliveryRow): Promise<void> {
  const reply = await replyOf(state, delivery);
  if (reply) await endReply(state, reply, "failed", "agent_lost");
}
