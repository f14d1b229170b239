// How a lease begins, goes on and ends. Every rule here but `renewLease` must run alone.

import { agentRevoked } from "../access/agent-rows.js";
import { isLeaseId, leaseCredential } from "../access/lease-credential.js";
import { isPrompt, takes } from "../chat/queue.js";
import { abandonQueue, abandonReplies } from "../chat/replies.js";
import { isoTime, newSecret, sha256 } from "../ids.js";
import type { Book } from "../ledger/book.js";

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

export async function endLease(book: Book): Promise<void> {
  if (book.agent.leaseExpiresAt === null) return;
  await abandonReplies(book);
  book.changeLease({ leaseExpiresAt: null });
}

/** Starts a new epoch, which fences the one before. */
export async function beginLease(book: Book, registration: Registration): Promise<object> {
  const { agent, core } = book;
  const { registrationId, handlerIdentity, journalStoreId, journalGeneration } = registration;
  if (agent.revokedAt !== null) throw agentRevoked(agent);
  if (registration.resume && agent.epoch > 0 && agent.handlerIdentity !== handlerIdentity) return { status: "fenced" };
  await endLease(book);

  const epoch = agent.epoch + 1;
  const leaseId = newSecret("id");
  const leaseExpiresAt = book.now + core.leaseMs;
  book.changeLease({
    epoch,
    leaseSalt: newSecret("salt"),
    leaseExpiresAt,
    registrationId,
    handlerIdentity,
    methods: JSON.stringify(registration.runtimeMethods),
    capabilities: JSON.stringify(registration.capabilities),
  });
  const runtimeLeaseCredential = leaseCredential(agent, leaseId);
  book.changeLease({ credentialHash: sha256(runtimeLeaseCredential) });
  const queue = await book.deliveries();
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
export function renewLease(book: Book, registrationId: string, heartbeat: Heartbeat): object {
  const { agent } = book;
  const isLatest =
    agent.registrationId === registrationId &&
    agent.handlerIdentity === heartbeat.handlerIdentity &&
    String(agent.epoch) === heartbeat.runtimeEpoch &&
    isLeaseId(agent, heartbeat.leaseId);
  if (!isLatest) return { status: "fenced" };
  if (agent.leaseExpiresAt === null) return { status: "expired" };
  const leaseExpiresAt = book.now + book.core.leaseMs;
  book.changeLease({ leaseExpiresAt });
  return {
    status: "renewed",
    runtimeLeaseCredential: leaseCredential(agent, heartbeat.leaseId),
    leaseExpiresAt: isoTime(leaseExpiresAt),
  };
}

export async function revokeAgent(book: Book): Promise<void> {
  await endLease(book);
  await abandonQueue(book);
  book.changeLease({ revokedAt: book.agent.revokedAt ?? book.now });
}
