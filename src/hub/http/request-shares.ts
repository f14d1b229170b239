import { Refusal } from "../../protocol/errors.js";

/** Bounds how many requests of one user are being served, so that no user fills an agent's queue of requests. */
export class RequestShares {
  private readonly counts = new Map<string, number>();

  constructor(private readonly limit: number) {}

  async serve(holder: string, work: () => Promise<void>): Promise<void> {
    const count = this.counts.get(holder) ?? 0;
    if (count >= this.limit) throw new Refusal("rate_limited", `a user may have ${this.limit} requests under way`);
    this.counts.set(holder, count + 1);
    try {
      await work();
    } finally {
      const left = (this.counts.get(holder) ?? 1) - 1;
      if (left > 0) this.counts.set(holder, left);
      else this.counts.delete(holder);
    }
  }
}
