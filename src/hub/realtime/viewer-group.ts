import { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { corkUntilNextTick } from "../../net/corking.js";
import type { ChatEvent } from "../ledger/events.js";
import { joinText, type LongText, lengthOf, TextReader } from "../storage/long-text.js";
import type { Session } from "../storage/store.js";
import type { Outgoing } from "./outbox.js";
import type { Loss, ViewerStream } from "./viewer-stream.js";

/** Whole messages are sent no faster than this, so that many quick changes to a large message go out as one. */
const WHOLE_BYTES_PER_MS = 20_000;

/** How many times as long they wait at most for the fastest viewer to take one. */
const PATIENCE = 10;

/** An event with text on disk is read once for all viewers up to this length, and beyond it by each of them. */
const SHARED_LENGTH = 1024 * 1024;

/** Stands for an event while its frame is made. No JSON text and no channel's name holds it. */
const PLACEHOLDER = "\0";

/** How many events may queue while a whole message is being fetched. Beyond that, the viewers are dropped. */
const MAX_WAITING = 100_000;

/**
 * `compact` viewers get patches, `plain` viewers get the whole message instead, and `outline` viewers get neither.
 * `abridged` viewers get the patches without what is large.
 */
export type Detail = "compact" | "abridged" | "plain" | "outline";

interface Sendable {
  json: string;
  version: number;
}

const isInMemory = (event: ChatEvent): event is ChatEvent & Sendable => typeof event.json === "string";

/** How events are turned into bytes for a viewer. */
export interface EventFormat {
  detail: Detail;
  /** Viewers of the same events, with the same detail and the same name, share a group. */
  name: string;
  /** Set for a share link, which gets no annotations. */
  isShared?: true;
  encode(events: Sendable[]): Buffer;
}

/** Gives the event that holds a message as it is now, unless it has gone. */
export type FetchWhole = (
  conversationId: string,
  id: string,
) => Promise<{ json: LongText; revision: number } | undefined>;

/** The viewers on this node who get the same bytes, which are therefore encoded once. */
export class ViewerGroup {
  readonly viewers = new Set<ViewerStream>();
  private waiting: ChatEvent[] = [];
  private isCatchingUp = false;
  /** The revisions that have gone out in whole messages, ahead of events that are still waiting. */
  private readonly sentRevisions = new Map<string, number>();

  constructor(
    readonly format: EventFormat,
    private readonly fetchWhole: FetchWhole,
    private readonly store: Session,
  ) {}

  /** Takes an event for the next `flush`. */
  add(event: ChatEvent): void {
    if (this.waiting.push(event) > MAX_WAITING && this.isCatchingUp) this.drop("slow");
  }

  flush(): void {
    if (this.isCatchingUp) return;
    const { waiting } = this;
    if (waiting.every(isInMemory) && !waiting.some(this.needsWhole)) this.send(waiting.splice(0));
    else this.catchUp();
  }

  /** Holds live events back while `first` sends what came before them. A failure drops the viewers. */
  catchUp(first?: () => Promise<void>): void {
    this.isCatchingUp = true;
    const work = async (): Promise<void> => {
      try {
        await first?.();
        while (this.waiting.length > 0 && this.viewers.size > 0) await this.sendInTurn(this.waiting.splice(0));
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
    await this.sendLong(whole.json, version);
    const restMs = lengthOf(whole.json) / WHOLE_BYTES_PER_MS;
    if (restMs <= 1) return;
    const rest = (ms: number): Promise<null> => sleep(ms, null, { ref: false });
    const taken = [...this.viewers].map(({ outbox }) => outbox.drained());
    await Promise.all([rest(restMs), Promise.race([rest(PATIENCE * restMs), ...taken])]);
  }

  send(events: Sendable[]): void {
    if (events.length > 0) this.write(this.format.encode(events));
  }

  drop(loss: Loss): void {
    this.waiting = [];
    for (const viewer of this.viewers) viewer.drop(loss);
  }

  private write(message: Outgoing): void {
    for (const viewer of this.viewers) {
      // One socket may follow many conversations that all have news. A response corks itself, and on Node 24 one that
      // was corked from outside never emits `drain`.
      const { stream } = viewer.outbox;
      if (!(stream instanceof ServerResponse)) corkUntilNextTick(stream);
      viewer.write(message);
    }
  }

  private readonly needsWhole = ({ kind }: ChatEvent): boolean => kind === "patch" && this.format.detail === "plain";

  private async sendInTurn(events: ChatEvent[]): Promise<void> {
    const ready: Sendable[] = [];
    for (const event of events) {
      const { conversationId, messageId, revision = 1, version } = event;
      if (revision <= (this.sentRevisions.get(`${conversationId}\n${messageId}`) ?? 0)) continue;
      if (isInMemory(event) && !this.needsWhole(event)) ready.push(event);
      else {
        this.send(ready.splice(0));
        if (this.needsWhole(event)) await this.sendWhole(conversationId, messageId as string, version);
        else await this.sendLong(event.json, version);
      }
    }
    this.send(ready);
  }

  private async sendLong(json: LongText, version: number): Promise<void> {
    const length = lengthOf(json);
    if (length <= SHARED_LENGTH) return this.send([{ json: await new TextReader(this.store).string(json), version }]);
    const [head = "", tail = ""] = String(this.format.encode([{ json: PLACEHOLDER, version }])).split(PLACEHOLDER);
    const framed = joinText([head, json, tail]);
    this.write({ length, chunks: () => new TextReader(this.store).chunks(framed) });
  }
}
