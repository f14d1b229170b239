import { setTimeout as sleep } from "node:timers/promises";
import type { ChatEvent } from "../ledger/events.js";
import { Crowd, type Sendable } from "./crowd.js";
import type { Loss } from "./outlet.js";

/** Whole messages go to a plain audience no faster than this, so that many changes to a large one merge. */
const WHOLE_BYTES_PER_MS = 20_000;

/** Events that may wait for a whole message to be fetched. */
const MAX_WAITING = 100_000;

/** `compact` hears every event as it is, `plain` hears whole messages for patches, `outline` hears no messages. */
export type Detail = "compact" | "plain" | "outline";

/** How events reach the viewers of one audience. */
export interface Delivery {
  detail: Detail;
  /** Audiences with the same route, detail and name are one. */
  name: string;
  encode(events: Sendable[]): Buffer;
}

/** Gives the event that holds a message as it is now, unless it has gone. */
export type FetchWhole = (
  conversationId: string,
  id: string,
) => Promise<{ json: string; revision: number } | undefined>;

/** The viewers on this node who get the same bytes, which are therefore encoded once. */
export class Audience {
  readonly viewers: Crowd;
  /** Never an empty array: one that has waited is in the old heap, and would carry its events there after it. */
  private waiting?: ChatEvent[];
  private isBusy = false;
  /** The revisions that have gone out in whole messages, ahead of events that are still waiting. */
  private readonly sent = new Map<string, number>();

  constructor(
    private readonly delivery: Delivery,
    private readonly fetchWhole: FetchWhole,
  ) {
    this.viewers = new Crowd(delivery.encode);
  }

  /** Takes an event for the next `flush`. */
  add(event: ChatEvent): void {
    if (!this.waiting) this.waiting = [event];
    else if (this.waiting.push(event) > MAX_WAITING && this.isBusy) this.drop("slow");
  }

  flush(): void {
    if (this.isBusy || !this.waiting) return;
    if (this.delivery.detail === "plain" && this.waiting.some(({ kind }) => kind === "patch")) this.catchUp();
    else this.viewers.send(this.take());
  }

  /** Holds live events back while `first` sends what came before them. A failure drops the viewers. */
  catchUp(first?: () => Promise<void>): void {
    this.isBusy = true;
    const work = async (): Promise<void> => {
      try {
        await first?.();
        while (this.waiting && this.viewers.size > 0) await this.sendPlain(this.take());
      } finally {
        // A dropped viewer may be slow to leave, and a new one may join meanwhile.
        this.sent.clear();
        this.isBusy = false;
      }
    };
    work().catch(() => this.drop("gap"));
  }

  /** Sends a message as it is now, and skips the waiting events that it already holds. */
  async sendWhole(conversationId: string, id: string, version: number): Promise<void> {
    const whole = await this.fetchWhole(conversationId, id);
    this.sent.set(`${conversationId}\n${id}`, whole?.revision ?? Infinity);
    if (!whole) return;
    this.send([{ json: whole.json, version }]);
    const restMs = Math.max(whole.json.length / WHOLE_BYTES_PER_MS, this.viewers.roundMs);
    if (restMs > 1) await sleep(restMs, null, { ref: false });
  }

  send(events: Sendable[]): void {
    if (events.length > 0) this.viewers.sendNow(events);
  }

  drop(loss: Loss): void {
    this.waiting = undefined;
    for (const outlet of this.viewers.outlets) outlet.drop(loss);
  }

  private take(): ChatEvent[] {
    const events = this.waiting ?? [];
    this.waiting = undefined;
    return events;
  }

  private async sendPlain(events: ChatEvent[]): Promise<void> {
    const run: ChatEvent[] = [];
    for (const event of events) {
      const { conversationId, messageId, revision = 1, version } = event;
      if (revision <= (this.sent.get(`${conversationId}\n${messageId}`) ?? 0)) continue;
      if (event.kind !== "patch") run.push(event);
      else {
        this.send(run.splice(0));
        await this.sendWhole(conversationId, messageId as string, version);
      }
    }
    this.send(run);
  }
}
