import { createHmac } from "node:crypto";
import { Refusal } from "../../protocol/errors.js";
import { sha256 } from "../ids.js";
import type { LeaseRow } from "../storage/tables.js";

/**
 * The credential of a lease. Each heartbeat is answered with it again, yet the store must not hold
 * it, so it comes from a salt that only the store has and a lease id that only the agent has. It names its epoch,
 * so that the holder of an old one can be told that it was fenced.
 */
export function leaseCredential(lease: Pick<LeaseRow, "agentId" | "epoch" | "salt">, leaseId: string): string {
  return `lease.${lease.agentId}.${lease.epoch}.${createHmac("sha256", lease.salt).update(leaseId).digest("base64url")}`;
}

export const isLeaseId = (lease: LeaseRow, leaseId: string): boolean =>
  sha256(leaseCredential(lease, leaseId)) === lease.credentialHash;

export const unknownLease = (): Refusal =>
  new Refusal("unauthenticated", "this is not the credential of a lease on this hub");

/** The lease that a credential claims to be of. */
export function parseLeaseCredential(credential: string): { agentId: string; epoch: number } {
  const [, agentId, epoch] = /^lease\.(\w+)\.(\d{1,15})\./.exec(credential) ?? [];
  if (!agentId) throw unknownLease();
  return { agentId, epoch: Number(epoch) };
}
