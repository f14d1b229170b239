// How a lease begins, goes on and ends. Every rule here but `renewLease` must run alone.

import { Refusal } from "../../protocol/errors.js";
import { CAPABILITIES } from "../../protocol/runtime-api.js";
import { isLeaseId, leaseCredential } from "../access/lease-credential.js";
import {
  abandonQueue,
  abandonUnresumable,
  forgetResumesOfWaiting,
  markAway,
  returnUnstarted,
  settleLease,
} from "../chat/abandonment.js";
import { isPrompt, takes } from "../chat/queue.js";
import { isoTime, newSecret, sha256 } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import { agentRevoked } from "../records/agents.js";
import { can } from "../records/leases.js";
import type { LeaseRow } from "../storage/tables.js";

/** A lease outlives two lost heartbeats. */
const HEARTBEATS_PER_LEASE = 3;

export interface Registration {
  registrationId: string;
  handlerIdentity: string;
  runtimeMethods: string[];
  capabilities: string[];
  journalStoreId: string;
  journalGeneration: string;
  resume?: boolean;
  awaySeconds?: number;
  concurrency?: number;
}

export interface Heartbeat {
  registrationId: string;
  leaseId: string;
  handlerIdentity: string;
  runtimeEpoch: string;
}

/** Starts a new epoch. It fences every other lease, but for those that drain and, if it is a replica's, other replicas'. */
export async function beginLease(state: AgentState, registration: Registration): Promise<object> {
  const { agent, core, leases } = state;
  const { registrationId, handlerIdentity, journalStoreId, journalGeneration } = registration;
  if (agent.revokedAt !== null) throw agentRevoked(agent);
  const isFirst = agent.handlerIdentity === null;
  const joins = (isFirst || can(agent, "replicas")) && registration.capabilities.includes(CAPABILITIES.replicas);
  if (registration.resume && !joins && !isFirst && agent.handlerIdentity !== handlerIdentity) {
    return { status: "fenced" };
  }
  // A process that registers again has lost the answer to its last registration.
  const replaced = leases.all.filter((old) => old.handlerIdentity === handlerIdentity || !(joins || old.draining));
  if (leases.all.length - replaced.length >= core.limits.leasesPerAgent) {
    const longestAway = leases.all.filter(({ away }) => away).sort((a, b) => a.expiresAt - b.expiresAt)[0];
    if (!longestAway) throw new Refusal("forbidden", `an agent may run in ${core.limits.leasesPerAgent} processes`);
    replaced.push(longestAway);
  }

  const epoch = agent.epoch + 1;
  const latest = {
    epoch,
    handlerIdentity,
    methods: JSON.stringify(registration.runtimeMethods),
    capabilities: JSON.stringify(registration.capabilities),
  };
  const leaseId = newSecret("id");
  const named = { agentId: agent.id, epoch, salt: newSecret("salt") };
  const lease: LeaseRow = {
    ...latest,
    ...named,
    registrationId,
    credentialHash: sha256(leaseCredential(named, leaseId)),
    expiresAt: state.now + core.leaseMs,
    away: 0,
    draining: 0,
    awayMs: Math.round((registration.awaySeconds ?? 0) * 1000),
    concurrency: registration.concurrency ?? null,
  };
  state.changeAgent({ ...latest, fencedBelow: joins ? agent.fencedBelow : epoch });
  leases.add(lease);
  await endLeases(state, replaced);
  const queue = await state.deliveries();
  for (const delivery of queue.all()) {
    if (!isPrompt(delivery) && delivery.epoch === null && !takes(agent, delivery.method)) queue.remove(delivery);
  }
  return {
    ...renewal(lease, leaseId),
    status: "active",
    instanceId: agent.id,
    leaseId,
    runtimeEpoch: String(epoch),
    heartbeatIntervalMs: Math.floor(core.leaseMs / HEARTBEATS_PER_LEASE),
    journalStoreId,
    journalGeneration,
  };
}

const renewal = (lease: LeaseRow, leaseId: string): object => ({
  runtimeLeaseCredential: leaseCredential(lease, leaseId),
  leaseExpiresAt: isoTime(lease.expiresAt),
});

/**
 * Extends a lease that has not been ended, even a late one: only the reaper judges lateness.
 * If it answers `wasAway`, run `returnLease` next.
 */
export function renewLease(state: AgentState, heartbeat: Heartbeat): { answer: object; wasAway?: LeaseRow } {
  const epoch = Number(heartbeat.runtimeEpoch);
  const lease = state.leases.get(epoch);
  if (!lease) return { answer: { status: epoch < state.agent.fencedBelow ? "fenced" : "expired" } };
  const isGenuine =
    lease.registrationId === heartbeat.registrationId &&
    lease.handlerIdentity === heartbeat.handlerIdentity &&
    isLeaseId(lease, heartbeat.leaseId);
  if (!isGenuine) return { answer: { status: "fenced" } };
  state.leases.update(lease, { expiresAt: state.now + state.core.leaseMs });
  return {
    answer: { status: "renewed", ...renewal(lease, heartbeat.leaseId) },
    wasAway: lease.away ? lease : undefined,
  };
}

/** Gives a process that was away its replies back. */
export async function returnLease(state: AgentState): Promise<void> {
  state.leases.update(state.caller, { away: 0 });
  await markAway(state, state.caller, null);
  await endLeases(state, []);
}

/** Lets a lease finish what it has started, while new prompts go to others. */
export async function drainLease(state: AgentState, graceMs: number): Promise<void> {
  const lease = state.caller;
  state.leases.update(lease, { draining: state.now + graceMs });
  await returnUnstarted(state, lease);
  await endLeases(state, []);
}

/** Ends a lease at its own request. */
export async function releaseLease(state: AgentState): Promise<void> {
  await forgetResumesOfWaiting(state, state.caller);
  await endLeases(state, [state.caller]);
}

/** A late lease is away for as long as it has asked for, and then ends. */
export async function expireLeases(state: AgentState): Promise<void> {
  const late = state.leases.all.filter(({ expiresAt }) => expiresAt < state.now);
  const ending = late.filter(({ away, awayMs }) => away || awayMs === 0);
  for (const lease of late) {
    const { agentId, epoch } = lease;
    state.core.log.info({ agentId, epoch }, ending.includes(lease) ? "a lease expired" : "an agent's process is away");
    if (ending.includes(lease)) continue;
    const until = state.now + lease.awayMs;
    // A process that was draining does not come back after its grace, though a successor may still resume its replies.
    state.leases.update(lease, { away: 1, expiresAt: Math.min(until, lease.draining || Infinity) });
    await returnUnstarted(state, lease);
    await markAway(state, lease, until);
  }
  await endLeases(state, ending);
}

/** A process that is away has lost its place to one that can resume its replies. */
const isTakenOver = (state: AgentState, lease: LeaseRow): boolean =>
  lease.away === 1 && state.leases.takers.some((taker) => can(taker, "resumeReplies"));

/** Ends these leases and those that have been taken over. Every change to the leases finishes with it. */
export async function endLeases(state: AgentState, leases: readonly LeaseRow[]): Promise<void> {
  for (const lease of leases) state.leases.remove(lease);
  const takenOver = state.leases.all.filter((lease) => isTakenOver(state, lease));
  for (const lease of takenOver) state.leases.remove(lease);
  for (const lease of [...leases, ...takenOver]) await settleLease(state, lease);
  await abandonUnresumable(state);
  state.changeAgent({ online: state.leases.all.some(({ away }) => !away) ? 1 : 0 });
  state.wake();
}

export async function revokeAgent(state: AgentState): Promise<void> {
  await endLeases(state, state.leases.all);
  await abandonQueue(state);
  state.changeAgent({ revokedAt: state.agent.revokedAt ?? state.now });
}
