// What every live view shares: subscribers, snapshots, and the order of fetches and events.

import { backoffMs } from "../../net/backoff.js";
import { pause } from "../../net/pause.js";
import { asError } from "../../protocol/errors.js";
import type { RealtimeEvent } from "../../protocol/events.js";
import { HubError, isFinalRefusal } from "../hub-error.js";
import type { ConnectionState, Listener, Realtime, Topic } from "./realtime.js";

const MAX_REPAIR_DELAY_MS = 10_000;

/** What every snapshot says about itself. */
export interface ViewState {
  /** `error`: the hub refuses, or nothing could be loaded yet. `deleted`: the hub has no such thing for this caller. */
  status: "loading" | "ready" | "error" | "deleted";
  /** The cause of `error` and `deleted`. */
  error?: Error;
  connection: ConnectionState;
}

/** Data that keeps itself equal to the hub's store while it has a subscriber. It fits `useSyncExternalStore`. */
export interface View<Snapshot> {
  /** Calls `onChange` after each change, and answers how to stop. */
  subscribe(onChange: () => void): () => void;
  /** The same immutable object until something changes. */
  getSnapshot(): Snapshot;
}

/** What an event has done: `gap` means that it does not fit, because an earlier one is missing. */
export type Effect = "changed" | "none" | "gap";

/** Realtime is a hint and the store is the truth: a view applies the events that fit, and fetches when in doubt. */
export abstract class LiveView<Data> implements View<Data & ViewState> {
  readonly #realtime: Realtime;
  readonly #topic: Topic;
  readonly #subscribers = new Set<{ onChange: () => void }>();
  #snapshot?: Data & ViewState;
  #loaded = false;
  #error?: Error;
  /** Lasts from the first subscriber to the last. */
  #life?: AbortController;
  #lastFetch: Promise<unknown> = Promise.resolve();
  /** The events since the running fetch began. Its answer may be older than they are. */
  #heard?: RealtimeEvent[];
  #inDoubt = false;
  #repairing = false;
  /** Ends the running repair, or the wait after it has failed. */
  #attempt?: AbortController;
  #backingOff = false;

  constructor(realtime: Realtime, topic: Topic = {}) {
    this.#realtime = realtime;
    this.#topic = topic;
  }

  /** Brings the data up to date from the store. */
  protected abstract refresh(signal: AbortSignal): Promise<void>;
  /** Must be harmless for an event that has been applied before. */
  protected abstract apply(event: RealtimeEvent): Effect;
  protected abstract data(): Data;
  /** Runs at the first subscriber. `life` aborts when the last has gone. */
  protected started?(life: AbortSignal): void;
  protected expect?(messageId: string): void;
  /** The hub has been out of reach, and may be back with a restored store. */
  protected doubt?(): void;
  protected isAwaiting?(): boolean;

  readonly subscribe = (onChange: () => void): (() => void) => {
    const subscriber = { onChange };
    if (!this.#life) this.#start();
    this.#subscribers.add(subscriber);
    return () => {
      if (this.#subscribers.delete(subscriber) && this.#subscribers.size === 0) this.#stop();
    };
  };

  readonly getSnapshot = (): Data & ViewState => {
    this.#snapshot ??= { ...this.data(), status: this.#status(), error: this.#error, connection: this.#realtime.state };
    return this.#snapshot;
  };

  /** Why the view does not follow the hub just now. */
  protected get error(): Error | undefined {
    return this.#error;
  }

  protected get closed(): boolean {
    return this.#realtime.closed;
  }

  /** Compares with the store, now or as soon as the running fetch has ended. */
  protected check({ afresh = false } = {}): void {
    this.#inDoubt = true;
    if (afresh || this.#backingOff) this.#attempt?.abort();
    if (!this.#repairing) void this.#repair();
  }

  /** Runs `load` after every earlier fetch, then goes through the events that came meanwhile once more. */
  protected fetch(load: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const fetching = this.#lastFetch.then(async () => {
      if (!this.#life) return;
      const heard: RealtimeEvent[] = [];
      this.#heard = heard;
      try {
        await load(this.#life.signal);
        this.#loaded = true;
        this.#error = undefined;
      } finally {
        this.#heard = undefined;
        for (const event of heard) if (this.apply(event) === "gap") this.#inDoubt = true;
        if (this.#inDoubt && !this.#repairing) void this.#repair();
      }
      this.changed();
    });
    this.#lastFetch = fetching.catch(() => {});
    return fetching;
  }

  protected fail(error: Error): void {
    this.#error = error;
  }

  protected changed(): void {
    this.#snapshot = undefined;
    for (const { onChange } of this.#subscribers) {
      try {
        onChange();
      } catch (error) {
        // It surfaces as the app's own error, and stops neither the view nor the other subscribers.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }

  #start(): void {
    const life = new AbortController();
    const listener: Listener = {
      ...this.#topic,
      hear: (event) => this.#hear(event),
      check: (options) => this.check(options),
      expect: (messageId) => this.expect?.(messageId),
      doubt: () => this.doubt?.(),
      isAwaiting: () => this.isAwaiting?.() ?? false,
      connectionChanged: () => {
        if (this.closed) this.#stop();
        this.changed();
      },
    };
    life.signal.addEventListener("abort", this.#realtime.listen(listener));
    this.#life = life;
    if (this.#snapshot?.connection !== this.#realtime.state) this.#snapshot = undefined;
    this.started?.(life.signal);
  }

  #stop(): void {
    this.#life?.abort();
    this.#life = undefined;
    this.doubt?.();
    this.#attempt?.abort();
  }

  #hear(event: RealtimeEvent): void {
    this.#heard?.push(event);
    const effect = this.apply(event);
    if (effect === "changed") this.changed();
    // A running fetch may close the gap, and a repair that waits to try again will.
    else if (effect === "gap" && !this.#heard && !this.#backingOff) this.check();
  }

  async #repair(): Promise<void> {
    this.#repairing = true;
    for (let failures = 0; this.#inDoubt; ) {
      this.#inDoubt = false;
      this.#attempt = new AbortController();
      const { signal } = this.#attempt;
      try {
        await this.fetch(() => this.refresh(signal));
        failures = 0;
      } catch (error) {
        if (signal.aborted) continue;
        const isFinal = isFinalRefusal(error);
        if (isFinal || !this.#loaded) this.fail(asError(error));
        this.changed();
        if (isFinal) continue;
        this.#inDoubt = true;
        this.#backingOff = true;
        await pause(backoffMs(++failures, MAX_REPAIR_DELAY_MS), signal);
        this.#backingOff = false;
      }
    }
    this.#repairing = false;
  }

  #status(): ViewState["status"] {
    if (this.#error) return this.#error instanceof HubError && this.#error.code === "not_found" ? "deleted" : "error";
    return this.#loaded ? "ready" : "loading";
  }
}
