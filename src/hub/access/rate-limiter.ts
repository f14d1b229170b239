import { Refusal } from "../../protocol/errors.js";

const BURST_MS = 5000;

/** Limits the rate of each credential on this node, with one number each: the time up to which it has spent. */
export class RateLimiter {
  private readonly spentUntil = new Map<string, number>();

  take(key: string, perSecond: number): void {
    if (this.tryTake(key, perSecond)) return;
    throw new Refusal("rate_limited", `this credential may make ${perSecond} requests a second`);
  }

  tryTake(key: string, perSecond: number): boolean {
    const now = performance.now();
    const until = Math.max(now, this.spentUntil.get(key) ?? 0) + 1000 / perSecond;
    if (until - now > BURST_MS) return false;
    this.spentUntil.set(key, until);
    return true;
  }

  /** Forgets the credentials that have their whole burst back. */
  sweep(): void {
    const now = performance.now();
    for (const [key, until] of this.spentUntil) if (until < now) this.spentUntil.delete(key);
  }
}
