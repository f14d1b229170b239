// How a lease begins, goes on and ends. Every rule here but `renewLease` must run alone.

import { isLeaseId, leaseCredential } from "../access/lease-credential.js";
import { abandonQueue, abandonReplies } from "../chat/abandonment.js";
import { isPrompt, takes } from "../chat/queue.js";
import { isoTime, newSecret, sha256 } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import { agentRevoked } from "../records/agents.js";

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
}

export interface Heartbeat {
  leaseId: string;
  handlerIdentity: string;
  runtimeEpoch: string;
}

export async function endLease(state: AgentState): Promise<void> {
  if (state.agent.leaseExpiresAt === null) return;
  await abandonReplies(state);
  state.changeLease({ leaseExpiresAt: null });
}

/** Starts a new epoch, which fences the one before. */
export async function beginLease(state: AgentState, registration: Registration): Promise<object> {
  const { agent, core } = state;
  const { registrationId, handlerIdentity, journalStoreId, journalGeneration } = registration;
  if (agent.revokedAt !== null) throw agentRevoked(agent);
  if (registration.resume && agent.epoch > 0 && agent.handlerIdentity !== handlerIdentity) return { status: "fenced" };
  await endLease(state);

  const epoch = agent.epoch + 1;
  const leaseId = newSecret("id");
  const leaseExpiresAt = state.now + core.leaseMs;
  state.changeLease({
    epoch,
    leaseSalt: newSecret("salt"),
    leaseExpiresAt,
    registrationId,
    handlerIdentity,
    methods: JSON.stringify(registration.runtimeMethods),
    capabilities: JSON.stringify(registration.capabilities),
  });
  const runtimeLeaseCredential = leaseCredential(agent, leaseId);
  state.changeLease({ credentialHash: sha256(runtimeLeaseCredential) });
  const queue = await state.deliveries();
  for (const delivery of queue.all()) if (!isPrompt(delivery) && !takes(agent, delivery.method)) queue.remove(delivery);
  return {
    status: "active",
    instanceId: agent.id,
    leaseId,
    runtimeEpoch: String(epoch),
    runtimeLeaseCredential,
    leaseExpiresAt: isoTime(leaseExpiresAt),
    heartbeatIntervalMs: Math.floor(core.leaseMs / HEARTBEATS_PER_LEASE),
    journalStoreId,
    journalGeneration,
  };
}

/** Extends a lease that has not been ended, even a late one: only the reaper judges lateness. */
export function renewLease(state: AgentState, registrationId: string, heartbeat: Heartbeat): object {
  const { agent } = state;
  const isLatest =
    agent.registrationId === registrationId &&
    agent.handlerIdentity === heartbeat.handlerIdentity &&
    String(agent.epoch) === heartbeat.runtimeEpoch &&
    isLeaseId(agent, heartbeat.leaseId);
  if (!isLatest) return { status: "fenced" };
  if (agent.leaseExpiresAt === null) return { status: "expired" };
  const leaseExpiresAt = state.now + state.core.leaseMs;
  state.changeLease({ leaseExpiresAt });
  return {
    status: "renewed",
    runtimeLeaseCredential: leaseCredential(agent, heartbeat.leaseId),
    leaseExpiresAt: isoTime(leaseExpiresAt),
  };
}

export async function revokeAgent(state: AgentState): Promise<void> {
  await endLease(state);
  await abandonQueue(state);
  state.changeLease({ revokedAt: state.agent.revokedAt ?? state.now });
}
