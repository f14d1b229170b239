// An agent's leases as the store has them. A lease stands for as long as its row does, also while its process is away.

import { Refusal } from "../../protocol/errors.js";
import { CAPABILITIES } from "../../protocol/runtime-api.js";
import { mustChange, type Query, query } from "../storage/query.js";
import { readOne, type Session } from "../storage/store.js";
import type { AgentRow, LeaseRow } from "../storage/tables.js";
import { agentById, agentRevoked, noSuchAgent } from "./agents.js";

/** A lease whose credential is genuine. It may end at any time, so every write checks it again. */
export interface Lease {
  agentId: string;
  epoch: number;
}

const leaseByEpoch = query((db, p: Lease) =>
  db.selectFrom("leases").selectAll().where("agentId", "=", p.agentId).where("epoch", "=", p.epoch),
);

/** Oldest first. */
export const leasesOf = query((db, p: { agentId: string }) =>
  db.selectFrom("leases").selectAll().where("agentId", "=", p.agentId).orderBy("epoch"),
);

/** Whether a lease, or an agent's latest one, has named a capability. */
export const can = ({ capabilities }: LeaseRow | AgentRow, capability: keyof typeof CAPABILITIES): boolean =>
  capabilities.includes(JSON.stringify(CAPABILITIES[capability]));

/** Whether a lease's process is there, and is not draining. */
export const takesWork = (lease: LeaseRow): boolean => !lease.away && !lease.draining;

/** Why the agent has no lease of this epoch. */
export function leaseEnd(agent: AgentRow, epoch: number): Refusal {
  if (agent.revokedAt !== null) return agentRevoked(agent);
  if (epoch < agent.fencedBelow) return new Refusal("lease_fenced", "another process has registered as this agent");
  return new Refusal("lease_expired", "the lease has ended; register again");
}

/** A lease's row, or the reason why the lease is over. */
export async function findLease(session: Session, { agentId, epoch }: Lease): Promise<LeaseRow | Refusal> {
  const lease = await readOne(session, leaseByEpoch({ agentId, epoch }));
  if (lease) return lease;
  const agent = await readOne(session, agentById({ id: agentId }));
  return agent ? leaseEnd(agent, epoch) : noSuchAgent(agentId);
}

const touchLease = query((db, p: Lease) =>
  db.updateTable("leases").set({ epoch: p.epoch }).where("agentId", "=", p.agentId).where("epoch", "=", p.epoch),
);

/**
 * Writes that fail their commit if one of these leases is over, and keep them from ending before that commit does.
 * Put them first: the ledger, too, locks leases oldest first and before other rows.
 */
export const leaseGuards = (agentId: string, epochs: number[]): Query[] =>
  epochs.toSorted((a, b) => a - b).map((epoch) => mustChange(touchLease({ agentId, epoch })));
