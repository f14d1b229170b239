// A restored store does not know what its agents did after the backup. Any prompt in its queue may have run since, and
// any lease may have been replaced, so all of them end.

import { addQueuedReply, IS_STREAMING } from "../chat/messages.js";
import { isPrompt } from "../chat/queue.js";
import { endReply } from "../chat/replies.js";
import type { Core } from "../core.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { announceAgent, touchAgent } from "../records/agents.js";
import { evenWhenFull, query } from "../storage/query.js";
import { endLeases } from "./leases.js";

const REPLIES_PER_COMMIT = 200;

const restoredAgents = query((db, _: object) => db.selectFrom("agents").select("id").where("restored", "=", 1));

const streamingReplies = query((db, p: { agentId: string }) =>
  db
    .selectFrom("messages")
    .select(["conversationId", "id"])
    .where(IS_STREAMING)
    .where("agentId", "=", p.agentId)
    .limit(REPLIES_PER_COMMIT),
);

/** Takes every prompt out of the queue. One that was to get no reply in advance gets one now, to carry the reason. */
async function dropPrompts(state: AgentState): Promise<boolean> {
  const queue = await state.deliveries();
  const prompts = [...queue.all()].filter(isPrompt).slice(0, REPLIES_PER_COMMIT);
  for (const prompt of prompts) {
    queue.remove(prompt);
    if (prompt.replyId !== null) continue;
    addQueuedReply(state, await state.conversation(prompt.conversationId), newId("msg"), prompt.requestId);
  }
  return prompts.length > 0;
}

async function failReplies(state: AgentState): Promise<boolean> {
  const rows = await state.session.read(streamingReplies({ agentId: state.agent.id }));
  for (const { conversationId, id } of rows) {
    const reply = await state.message(conversationId, id);
    if (reply) await endReply(state, reply, "failed", "restored");
  }
  return rows.length > 0;
}

/** One commit of the work. It runs alone, and answers whether there is more. */
async function recoverSome(state: AgentState): Promise<boolean> {
  const { agent } = state;
  if (!agent.restored) return false;
  // A hub on a full disk must start, so that something can be deleted.
  state.write(evenWhenFull(touchAgent({ id: agent.id })));
  if ((await dropPrompts(state)) || (await failReplies(state))) return true;
  await endLeases(state, state.leases.all);
  state.changeAgent({
    restored: 0,
    // No epoch that was given out since the backup can have reached the clock, so none is given out twice.
    epoch: Math.max(agent.epoch, state.now),
    // Its epoch no longer says that it has never registered, and so takes these.
    ...(agent.epoch === 0 && { methods: JSON.stringify(["session/prompt", "session/new"]) }),
    // Whichever process comes back first may take the lease.
    handlerIdentity: null,
  });
  return false;
}

/** Marks the agent as restored if a process of its own holds an epoch that the store has never given out. */
export function noteLostEpoch(state: AgentState, epoch: number): boolean {
  const isLost = epoch > state.agent.epoch;
  if (isLost) state.changeAgent({ restored: 1 });
  return isLost;
}

/** Ends the leases and the replies of every agent that is marked as restored. Nodes may do it at the same time. */
export async function recoverAgents(core: Core, ledgers: Ledgers): Promise<void> {
  const { store, log } = core;
  for (const { id } of await store.read(restoredAgents({}))) {
    while (await ledgers.run("alone", id, recoverSome));
    await announceAgent(core, id);
    log.warn({ agentId: id }, "the store has been restored, so the agent's leases and unfinished replies have ended");
  }
}
