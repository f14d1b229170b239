// What goes into an agent's queue of deliveries, and when a prompt leaves it.

import type { JsonObject } from "../../protocol/app-data.js";
import { Refusal } from "../../protocol/errors.js";
import type { DeliveryMethod } from "../../protocol/runtime-api.js";
import { OWNER } from "../access/person.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { DeliveryQueue } from "../ledger/delivery-queue.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { can } from "../records/leases.js";
import type { AgentRow, DeliveryRow, LeaseRow } from "../storage/tables.js";
import { findMessage, showToAgent } from "./messages.js";

/** How long a delivery is left alone after a read or a renewal. A plain harness renews every 20 s. */
export const RENEW_WAIT_MS = 60_000;

/** A prompt's `acked`. An ack before the reply's first patch says that work starts, and a later one that it is over. */
export const ACKED = { started: 1, finished: 2 };

/** Whether a lease, or an agent's latest one, listed a method. An agent that has never registered may yet list those that cannot wait. */
export function takes(agent: AgentRow | LeaseRow, method: DeliveryMethod): boolean {
  if (agent.epoch === 0) return method === "session/prompt" || method === "session/new";
  return (JSON.parse(agent.methods) as string[]).includes(method);
}

/** Whether it asks for a reply. Without a `requestId`, the agent has asked for that reply itself. */
export const isPrompt = (delivery: DeliveryRow): boolean => delivery.method === "session/prompt";

/** The claims with which a prompt was sent. */
export const claimsOf = (prompt: DeliveryRow): JsonObject | undefined => JSON.parse(prompt.params).claims;

/** Whether a prompt of this conversation waits or runs. */
export const hasPrompts = async (state: AgentState, id: string): Promise<boolean> =>
  (await state.deliveries()).of(id).some(isPrompt);

/** Whether the agent may have begun to work on a prompt, so that it must never be delivered as new again. */
export const mayHaveStarted = ({ leases, agent }: AgentState, prompt: DeliveryRow): boolean =>
  prompt.acked !== 0 ||
  prompt.starts > 0 ||
  (prompt.readAt !== null && !can(leases.get(prompt.epoch) ?? agent, "ackBeforeStart"));

/** Whether a prompt's process has gone, and no other has yet confirmed that it goes on with the reply. */
export const awaitsResume = (prompt: DeliveryRow): boolean => prompt.starts > 0 && !prompt.acked;

/** A reply's prompt stays in the queue until the reply ends, and so holds back the conversation's next one. */
export const promptOf = (queue: DeliveryQueue, reply: StoredMessage): DeliveryRow | undefined =>
  queue.of(reply.conversationId).find((delivery) => isPrompt(delivery) && delivery.replyId === reply.id);

export const isNextPrompt = (queue: DeliveryQueue, prompt: DeliveryRow): boolean =>
  queue.of(prompt.conversationId).find(isPrompt) === prompt;

/** Refuses work for an agent that has too much waiting. A user may have no more waiting than is left for others. */
export async function requireRoom(state: AgentState, ownerId = OWNER.userId): Promise<void> {
  const { queuedPromptsPerAgent: limit, queuedClearsPerAgent } = state.core.limits;
  const queue = await state.deliveries();
  // A deletion is never refused, so one user's would otherwise take the room of all others.
  const size = queue.size - Math.min(queue.clearCount, queuedClearsPerAgent);
  const own = ownerId === OWNER.userId ? 0 : queue.countOf(ownerId);
  if (own < limit - size) return;
  const waiting = size < limit ? `${own} of this user's prompts` : `${limit} prompts`;
  throw new Refusal("queue_full", `${waiting} are waiting for this agent; stop some, or wait`);
}

interface Operation {
  id?: string;
  requestId?: string;
  replyId?: string;
  params?: object;
  /** The user against whose share of the queue it counts. */
  ownerId?: string;
  /** The lease that must get it. Default: the writer of the reply, unless this is its prompt; otherwise any lease. */
  epoch?: number | null;
}

/** Queues an operation. Any but a prompt is dropped if its lease has ended or does not take its method. */
export async function enqueue(
  state: AgentState,
  method: DeliveryMethod,
  conversationId: string,
  { id = newId("op"), requestId, replyId, params = {}, ownerId, epoch }: Operation,
): Promise<void> {
  if (replyId && method !== "session/prompt") epoch ??= (await state.message(conversationId, replyId))?.writerEpoch;
  epoch ??= null;
  const taker = epoch === null ? state.agent : state.leases.get(epoch);
  const isTaken = taker !== undefined && takes(taker, method);
  if (!isTaken && method !== "session/prompt") return;
  (await state.deliveries()).add(
    {
      id,
      method,
      conversationId,
      requestId: requestId ?? null,
      replyId: replyId ?? null,
      params: JSON.stringify(params),
      epoch,
    },
    ownerId,
  );
  if (isTaken) announce(state, conversationId, id);
}

/** Queues an operation for each of the agent's processes and, unless one of them will stay, for the next. */
export async function enqueueForAll(
  state: AgentState,
  method: DeliveryMethod,
  conversationId: string,
  params: object,
): Promise<void> {
  const { all } = state.leases;
  for (const { epoch } of all) await enqueue(state, method, conversationId, { params, epoch });
  if (all.every(({ draining }) => draining)) await enqueue(state, method, conversationId, { params });
}

/** Takes a prompt out of the queue, which may let the next one through. */
export async function dropPrompt(state: AgentState, prompt: DeliveryRow): Promise<void> {
  const queue = await state.deliveries();
  const wasNext = isNextPrompt(queue, prompt);
  queue.remove(prompt);
  const next = wasNext && queue.of(prompt.conversationId).find(isPrompt);
  if (!next || !takes(state.agent, "session/prompt")) return;
  if (next.requestId) showToAgent(state, await findMessage(state, next.conversationId, next.requestId));
  announce(state, next.conversationId, next.id);
}

function announce(state: AgentState, conversationId: string, operationId: string): void {
  const json = JSON.stringify({ type: "operation.available", data: { operationId } });
  state.emit({ kind: "operation", to: "agent", conversationId, ownerId: "", version: state.version, json });
  state.wake();
}
