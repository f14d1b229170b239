import { setTimeout as sleep } from "node:timers/promises";
import { corkUntilNextTick } from "../../net/corking.js";
import type { ChatEvent } from "../ledger/events.js";
import type { Loss, ViewerStream } from "./viewer-stream.js";

/** Whole messages are sent no faster than this, so that many quick changes to a large message go out as one. */
const WHOLE_BYTES_PER_MS = 20_000;

/** How many events may queue while a whole message is being fetched. Beyond that, the viewers are dropped. */
const MAX_WAITING = 100_000;

/**
 * `compact` viewers get patches, `plain` viewers get the whole message instead, and `outline` viewers get neither.
 * `abridged` viewers get the patches without what is large.
 */
export type Detail = "compact" | "abridged" | "plain" | "outline";

type Sendable = Pick<ChatEvent, "json" | "version">;

/** How events are turned into bytes for a viewer. */
export interface EventFormat {
  detail: Detail;
  /** Viewers of the same events, with the same detail and the same name, share a group. */
  name: string;
  encode(events: Sendable[]): Buffer;
}

/** Gives the event that holds a message as it is now, unless it has gone. */
export type FetchWhole = (
  conversationId: string,
  id: string,
) => Promise<{ json: string; revision: number } | undefined>;

/** The viewers on this node who get the same bytes, which are therefore encoded once. */
export class ViewerGroup {
  readonly viewers = new Set<ViewerStream>();
  private waiting: ChatEvent[] = [];
  private isCatchingUp = false;
  /** The revisions that have gone out in whole messages, ahead of events that are still waiting. */
  private readonly sentRevisions = new Map<string, number>();

  constructor(
    private readonly format: EventFormat,
    private readonly fetchWhole: FetchWhole,
  ) {}

  /** Takes an event for the next `flush`. */
  add(event: ChatEvent): void {
    if (this.waiting.push(event) > MAX_WAITING && this.isCatchingUp) this.drop("slow");
  }

  flush(): void {
    if (this.isCatchingUp) return;
    if (this.format.detail === "plain" && this.waiting.some(({ kind }) => kind === "patch")) this.catchUp();
    else this.send(this.waiting.splice(0));
  }

  /** Holds live events back while `first` sends what came before them. A failure drops the viewers. */
  catchUp(first?: () => Promise<void>): void {
    this.isCatchingUp = true;
    const work = async (): Promise<void> => {
      try {
        await first?.();
        while (this.waiting.length > 0 && this.viewers.size > 0) await this.sendPlain(this.waiting.splice(0));
      } finally {
        // A dropped viewer may be slow to leave, and a new one may join meanwhile.
        this.sentRevisions.clear();
        this.isCatchingUp = false;
      }
    };
    work().catch(() => this.drop("gap"));
  }

  /** Sends a message as it is now, and skips the waiting events that it already holds. */
  async sendWhole(conversationId: string, id: string, version: number): Promise<void> {
    const whole = await this.fetchWhole(conversationId, id);
    this.sentRevisions.set(`${conversationId}\n${id}`, whole?.revision ?? Infinity);
    if (!whole) return;
    this.send([{ json: whole.json, version }]);
    const restMs = whole.json.length / WHOLE_BYTES_PER_MS;
    if (restMs > 1) await sleep(restMs, null, { ref: false });
  }

  send(events: Sendable[]): void {
    if (events.length === 0) return;
    const bytes = this.format.encode(events);
    for (const viewer of this.viewers) {
      // One socket may follow many conversations that all have news.
      corkUntilNextTick(viewer.stream);
      viewer.write(bytes);
    }
  }

  drop(loss: Loss): void {
    this.waiting = [];
    for (const viewer of this.viewers) viewer.drop(loss);
  }

  private async sendPlain(events: ChatEvent[]): Promise<void> {
    const ready: ChatEvent[] = [];
    for (const event of events) {
      const { conversationId, messageId, revision = 1, version } = event;
      if (revision <= (this.sentRevisions.get(`${conversationId}\n${messageId}`) ?? 0)) continue;
      if (event.kind !== "patch") ready.push(event);
      else {
        this.send(ready.splice(0));
        await this.sendWhole(conversationId, messageId as string, version);
      }
    }
    this.send(ready);
  }
}
