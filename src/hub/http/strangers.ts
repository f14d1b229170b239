// The rate of callers without a credential. It is charged only once a request has shown none that holds, so that no
// flood can lock out a user, not even one from the same address.

import type { IncomingMessage } from "node:http";
import { BlockList, isIPv4 } from "node:net";
import { pause } from "../../net/pause.js";
import { type ErrorCode, Refusal } from "../../protocol/errors.js";
import { RateLimiter } from "../access/rate-limiter.js";
import type { Core } from "../core.js";

/** A refusal is as cheap as an answer, so it is the wait before it that slows a flood. */
const DELAY_MS = 1000;
const SWEEP_MS = 10_000;
const MAX_ADDRESS_LENGTH = 64;

const WITHOUT_CREDENTIAL: ErrorCode[] = [
  "unauthenticated",
  "bad_signature",
  "stale_timestamp",
  "not_enrolled",
  "bad_host",
  "bad_origin",
];

/** Where a reverse proxy or a tunnel stands. */
const nearby = new BlockList();
nearby.addSubnet("127.0.0.0", 8);
nearby.addSubnet("10.0.0.0", 8);
nearby.addSubnet("172.16.0.0", 12);
nearby.addSubnet("192.168.0.0", 16);
nearby.addSubnet("fc00::", 7, "ipv6");
nearby.addAddress("::1", "ipv6");

/** The caller's address. Of `X-Forwarded-For`, only the last entry is a proxy's own word. */
export function addressOf({ socket, headers }: IncomingMessage): string {
  const peer = socket.remoteAddress ?? "";
  const forwarded = headers["x-forwarded-for"]?.toString().split(",").at(-1)?.trim();
  const isBelieved = forwarded && nearby.check(peer, isIPv4(peer) ? "ipv4" : "ipv6");
  return isBelieved ? forwarded.slice(0, MAX_ADDRESS_LENGTH) : peer;
}

export class Strangers {
  private readonly rates = new RateLimiter();
  private sweptAt = 0;

  constructor(private readonly core: Core) {}

  /** Counts a request without a credential. Past its address's rate it throws, and names the refusal that it replaces. */
  async count(request: IncomingMessage, replaced?: Refusal): Promise<void> {
    const rate = this.core.limits.anonymousRequestsPerSecond;
    if (performance.now() - this.sweptAt > SWEEP_MS) {
      this.sweptAt = performance.now();
      this.rates.sweep();
    }
    if (this.rates.tryTake(addressOf(request), rate)) return;
    await pause(DELAY_MS);
    const problem = `an address may make ${rate} requests a second without a valid credential`;
    throw new Refusal("rate_limited", problem, replaced && { replaces: replaced.code });
  }

  /** The refusal to answer with: this one, unless it is one too many for want of a credential. */
  async limit(request: IncomingMessage, refusal: Refusal): Promise<Refusal> {
    if (!WITHOUT_CREDENTIAL.includes(refusal.code)) return refusal;
    return this.count(request, refusal).then(
      () => refusal,
      (limited: Refusal) => limited,
    );
  }
}
