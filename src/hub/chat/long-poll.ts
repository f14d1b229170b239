import type { ServerResponse } from "node:http";
import type { Delivery } from "../../protocol/runtime-api.js";
import type { Bus } from "../bus/bus.js";
import { recoverAgents } from "../leases/restore.js";
import { deliveriesChanged } from "../ledger/events.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { Lease } from "../records/leases.js";
import { takeDeliveries } from "./deliveries.js";

export interface Read {
  maxCount: number;
  blockMs: number;
  methods?: string[];
  /** The highest that an earlier answer gave this lease. */
  queueVersion?: number;
}

interface Answer {
  deliveries: Delivery[];
  queueVersion: number;
}

/** Reads of deliveries that wait for something to arrive. */
export class LongPolls {
  private readonly wakers = new Set<() => void>();
  private closed = false;

  constructor(
    private readonly bus: Bus,
    private readonly ledgers: Ledgers,
  ) {}

  get count(): number {
    return this.wakers.size;
  }

  async read(
    lease: Lease,
    { maxCount, blockMs, methods, queueVersion: seen = 0 }: Read,
    response: ServerResponse,
  ): Promise<Answer> {
    const deadline = performance.now() + blockMs;
    // Nothing may be handed to a caller that has gone: a plain harness would never get that prompt again.
    const isOver = (): boolean => this.closed || response.destroyed;
    let resume = (): void => {};
    const wake = (): void => resume();
    const subscription = this.bus.subscribe(deliveriesChanged(lease.agentId), wake, wake);
    response.once("close", wake);
    this.wakers.add(wake);
    let timer: NodeJS.Timeout | undefined;
    try {
      await subscription.ready;
      for (;;) {
        // Made before the queue is read, so that no wake-up falls between the two.
        const woken = new Promise<void>((resolve) => {
          resume = resolve;
        });
        const { deliveries, dueInMs, queueVersion, restoredHub } = await this.ledgers.run(
          "write",
          lease,
          async (state) => {
            const queue = await state.deliveries();
            // The agent has seen a queue that this store never had.
            if (seen > queue.version) state.changeAgent({ restored: 1 });
            const isRestored = state.agent.restored === 1;
            const taken = await takeDeliveries(state, isOver() || isRestored ? 0 : maxCount, methods);
            return { ...taken, queueVersion: queue.version, restoredHub: isRestored && state.core };
          },
        );
        // That ends this lease, so the next pass says so.
        if (restoredHub) await recoverAgents(restoredHub, this.ledgers);
        const leftMs = deadline - performance.now();
        if (deliveries.length > 0 || leftMs <= 0 || isOver()) return { deliveries, queueVersion };
        timer = setTimeout(wake, Math.min(leftMs, dueInMs) + 1);
        await woken;
        clearTimeout(timer);
      }
    } finally {
      this.wakers.delete(wake);
      subscription.close();
    }
  }

  close(): void {
    this.closed = true;
    for (const wake of this.wakers) wake();
  }
}
