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
export async function abandonReplies(agentState: AgentState): Promise<void> {
  const queue = await agentState.deliveries();
  for (const { conversationId, id } of await agentState.session.read(
    writtenReplies({ agentId: agentState.agent.id }),
  )) {
    const reply = (await agentState.message(conversationId, id)) as StoredMessage;
    const prompt = promptOf(queue, reply);
    if (prompt && !mayHaveStarted(agentState.agent, prompt)) {
      reply.writerEpoch = null;
      patchMessage(agentState, reply, { queued: true });
    } else await endReply(agentState, reply, "failed", "agent_lost");
  }
  for (const delivery of queue.all()) {
    if (delivery.method === "session/cancel" || delivery.method === "session/approval") queue.remove(delivery);
    // The handler of a reply that the agent asked for has gone with the lease.
    else if (isPrompt(delivery) && !delivery.requestId) await abandon(agentState, delivery);
    else if (delivery.readAt !== null) queue.update(delivery, { readAt: null });
  }
  agentState.wake();
}

/** Ends every prompt of an agent that will never read them. */
export async function abandonQueue(agentState: AgentState): Promise<void> {
  const queue = await agentState.deliveries();
  for (const delivery of queue.all()) {
    queue.remove(delivery);
    await abandon(agentState, delivery);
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
export async function abandonQuietReplies(agentState: AgentState): Promise<void> {
  if (acksBeforeStart(agentState.agent)) return;
  const before = agentState.now - RENEW_WAIT_MS;
  for (const delivery of (await agentState.deliveries()).all()) {
    if (!isPrompt(delivery) || delivery.acked === ACKED.started || (delivery.readAt ?? before) >= before) continue;
    if (((await replyOf(agentState, delivery))?.updatedAt ?? 0) < before) await abandon(agentState, delivery);
  }
}

const replyOf = async (agentState: AgentState, delivery: DeliveryRow): Promise<StoredMessage | undefined> =>
  delivery.replyId ? agentState.message(delivery.conversationId, delivery.replyId) : undefined;

async function abandon(agentState: AgentState, delivery: DeliveryRow): Promise<void> {
  const reply = await replyOf(agentState, delivery);
  if (reply) await endReply(agentState, reply, "failed", "agent_lost");
}
