// A write costs far more than the bytes in it. So a crowd that hears a steady stream is served in rounds, a group at a
// time, and each write holds all that its viewer has missed.

import { corkForThisTurn } from "../../net/corking.js";
import type { ChatEvent } from "../ledger/events.js";
import type { Outlet } from "./outlet.js";

/** What is encoded of an event. */
export type Sendable = Pick<ChatEvent, "json" | "version">;

/** Fewer viewers than this never wait. */
const CROWD = 50;
const STEP_MS = 8;
const GROUP = 100;
/** Groups grow beyond this many steps, so that a round stays shorter than anyone notices in streaming text. */
const MAX_STEPS = 10;
/** From this many characters on, sharing a write saves nothing, and each group would hold a copy. */
const LARGE = 64 * 1024;

/** A round under way. `events` are those that someone may lack, and `skipped` came before them. */
interface Round {
  events: Sendable[];
  skipped: number;
  /** How many events there were at its start. Everyone has those at its end. */
  upTo: number;
  left: Iterator<[Outlet, number], undefined>;
  timer: NodeJS.Timeout;
}

/** Viewers who get the same bytes, each with the number of events that it has had. */
export class Crowd {
  private readonly had = new Map<Outlet, number>();
  /** Counts only events that wait for a round. */
  private count = 0;
  private round?: Round;

  constructor(private readonly encode: (events: Sendable[]) => Buffer) {}

  get size(): number {
    return this.had.size;
  }

  /** How long a round takes. */
  get roundMs(): number {
    return this.size < CROWD ? 0 : STEP_MS * this.steps;
  }

  private get steps(): number {
    return Math.min(MAX_STEPS, Math.ceil(this.size / GROUP));
  }

  get outlets(): Iterable<Outlet> {
    return this.had.keys();
  }

  /** The viewer gets what is sent from now on. */
  add(outlet: Outlet): void {
    this.had.set(outlet, this.count);
  }

  delete(outlet: Outlet): boolean {
    return this.had.delete(outlet);
  }

  /** Writes at once, unless the crowd has just been written to. */
  send(events: Sendable[]): void {
    const isCrowded = this.size >= CROWD;
    if (this.round && isCrowded && events.reduce((sum, { json }) => sum + json.length, 0) < LARGE) {
      for (const event of events) this.round.events.push(event);
      this.count += events.length;
      return;
    }
    this.sendNow(events);
    if (!isCrowded) return;
    const timer = setInterval(() => this.step(this.round as Round), STEP_MS).unref();
    this.round = { events: [], skipped: this.count, upTo: this.count, left: this.had.entries(), timer };
  }

  sendNow(events: Sendable[]): void {
    const { round } = this;
    if (round) {
      round.left = this.had.entries();
      this.serve(round, Infinity);
      this.rest(round);
    }
    const chunk = this.encode(events);
    for (const outlet of this.had.keys()) {
      // One socket may follow many conversations that all have news.
      corkForThisTurn(outlet.stream);
      outlet.write(chunk);
    }
  }

  private step(round: Round): void {
    // One more than an even share, so that the last step also finds that nobody is left.
    const isOver = this.serve(round, this.size / Math.max(1, this.steps) + 1);
    if (!isOver) return;
    if (round.upTo === this.count) this.rest(round);
    else {
      round.events = round.events.slice(round.upTo - round.skipped);
      round.skipped = round.upTo;
      round.upTo = this.count;
      round.left = this.had.entries();
    }
  }

  /** Brings the next viewers up to date, and says whether they were the round's last. */
  private serve({ events, skipped, left }: Round, viewers: number): boolean {
    const chunks = new Map<number, Buffer>();
    for (let served = 0; served < viewers; served++) {
      const { value } = left.next();
      if (!value) return true;
      const [outlet, had] = value;
      if (had === this.count) continue;
      const chunk = chunks.get(had) ?? this.encode(events.slice(had - skipped));
      chunks.set(had, chunk);
      this.had.set(outlet, this.count);
      outlet.write(chunk);
    }
    return false;
  }

  private rest({ timer }: Round): void {
    clearInterval(timer);
    this.round = undefined;
  }
}
