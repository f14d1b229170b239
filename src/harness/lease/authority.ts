import { HarnessProtocolError } from "../http/errors.js";

/** The right to act as an agent, for as long as it is renewed and no other process registers. */
export interface RuntimeChatLease {
  instanceId: string;
  leaseId: string;
  runtimeEpoch: string;
  runtimeLeaseCredential: string;
  handlerIdentity: string;
  /** RFC 3339. */
  leaseExpiresAt: string;
  /**
   * Set by an authority that withdraws the lease when the hub ends it, as `holdLease` does. Such a lease is used
   * even after `leaseExpiresAt`, and replies hold their writes through an outage of any length.
   */
  held?: boolean;
}

/** The source of the current lease. `holdLease` gives one. */
export interface RuntimeChatAuthorityPort {
  /** The current lease with its credential, or `null` when there is none. */
  currentLease(): RuntimeChatLease | null;
  /** Calls `listener` with each new lease, and with `null` when it is lost. Answers the way to stop that. */
  subscribeLease?(listener: (lease: RuntimeChatLease | null) => void): () => void;
}

/** What authorises a call under a lease. */
export interface RuntimeLeaseCredential {
  runtimeLeaseCredential: string;
}

export const bearer = ({ runtimeLeaseCredential }: RuntimeLeaseCredential): Record<string, string> => ({
  authorization: `Bearer ${runtimeLeaseCredential}`,
});

/** Whether two are one lease. A renewal changes only the credential and the expiry. */
export function isSameLease(a: RuntimeChatLease | null, b: RuntimeChatLease | null): boolean {
  if (a === b || !a || !b) return a === b;
  return (
    a.leaseId === b.leaseId &&
    a.runtimeEpoch === b.runtimeEpoch &&
    a.instanceId === b.instanceId &&
    a.handlerIdentity === b.handlerIdentity
  );
}

/** Calls `listener` whenever the lease is lost or replaced, until `signal` aborts. */
export function onLeaseChange(authority: RuntimeChatAuthorityPort, listener: () => void, signal: AbortSignal): void {
  let known = authority.currentLease();
  const unsubscribe = authority.subscribeLease?.((lease) => {
    const isRenewal = isSameLease(known, lease);
    known = lease;
    if (!isRenewal) listener();
  });
  signal.addEventListener("abort", () => unsubscribe?.());
}

export const leaseLost = (why: string): HarnessProtocolError => new HarnessProtocolError(why, { code: "lease_lost" });

/** The codes of every error that says that a lease is over. */
export const LEASE_ENDED = ["lease_lost", "lease_expired", "lease_fenced", "agent_revoked"];

export const isUsable = (lease: RuntimeChatLease | null, now: () => number = Date.now): lease is RuntimeChatLease =>
  !!lease && (lease.held || Date.parse(lease.leaseExpiresAt) > now());

/** The lease, if it can be used. */
export function requireLease(lease: RuntimeChatLease | null, now?: () => number): RuntimeChatLease {
  const expiry = lease?.leaseExpiresAt;
  if (isUsable(lease, now)) return lease;
  throw leaseLost(expiry ? `the agent's lease expired at ${expiry}` : "the agent holds no active lease");
}
