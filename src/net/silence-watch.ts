// The deadlines of requests. They measure silence, never the whole transfer.
//
// Silence alone cannot tell a dead connection from a slow link or a busy hub, so the plain deadline is long. But a
// request that stays silent while a later one is answered has lost its connection. What ends one connection without a
// word, such as a change of network, ends them all, so every other silent request is then given up too.

import { pause } from "./pause.js";
import { travelMs } from "./travel-time.js";
import { MAX_TIMER_MS, unlessAborted } from "./waiting.js";

/** How late an answer may be before a probe goes out, and how long that probe may take. */
const PATIENCE_MS = 2500;
/** How long after the probe's answer a connection that lives has spoken too. */
export const GRACE_MS = 1000;
/** A body of this size takes too long for its own answer to show in time that its connection is dead. */
export const UPLOAD_BYTES = 16 * 1024;
const ESCORT_DELAY_MS = 500;
/** An answer up to this size comes all at once. */
const ONE_PIECE_BYTES = 4096;

/** Why a request has been given up. */
export class Silence extends Error {
  /** `isOvertaken` says that a later request has been answered, so another try is likely to succeed. */
  constructor(
    message: string,
    readonly isOvertaken = false,
  ) {
    super(message);
  }
}

/** What is expected of a request. */
export interface Expectation {
  /** The same for each try. */
  name: string;
  /** For how long it may be silent. */
  timeoutMs: number;
  /** How long the hub has been asked to hold it. */
  heldMs?: number;
  /** The size of its body. */
  bytes?: number;
  /** Whether it will be tried again, so that it is better given up early. */
  isRepeatable?: boolean;
  signal?: AbortSignal;
}

/** A request's signs of life. */
export interface Progress {
  /** The network has taken more of its body. */
  sent(): void;
  /** More of its answer has come. */
  heard(): void;
}

export interface Probes {
  /** Sends the smallest request, and resolves with any answer. */
  ask(signal: AbortSignal): Promise<unknown>;
  /** The same, but past the idle connections, which may be dead. */
  askAnew(signal: AbortSignal): Promise<unknown>;
  /** Hears that the connections have died. */
  onDead?(): void;
}

interface Wait {
  name: string;
  /** The number of probes that had been sent at its last sign of life. */
  aliveAt: number;
  isOverdue: boolean;
  giveUp(silence: Silence): void;
}

/** Watches the requests to one hub. */
export class SilenceWatch {
  readonly #waits = new Set<Wait>();
  /** How often in a row a request has been overtaken. It may just be slow, so each time doubles its patience. */
  readonly #overtaken = new Map<string, number>();
  #probeCount = 0;
  #isProbing = false;

  constructor(private readonly probes: Probes) {}

  /** Runs one try of a request, even if `work` ignores its signal. Rejects with a `Silence` if it is given up. */
  async run<T>(expected: Expectation, work: (signal: AbortSignal, progress: Progress) => Promise<T>): Promise<T> {
    const { signal, bytes = 0 } = expected;
    signal?.throwIfAborted();
    const life = new AbortController();
    const onAbort = (): void => life.abort(signal?.reason);
    signal?.addEventListener("abort", onAbort);
    const progress = this.begin(expected, (silence) => life.abort(silence));
    const escorting = bytes >= UPLOAD_BYTES ? new AbortController() : undefined;
    if (escorting) void this.#escort(expected.timeoutMs, escorting.signal, life);
    try {
      const result = await unlessAborted(work(life.signal, progress), life.signal);
      life.signal.throwIfAborted();
      return result as T;
    } finally {
      progress.end();
      escorting?.abort();
      signal?.removeEventListener("abort", onAbort);
    }
  }

  /** Watches a wait for an answer, until it is ended or given up. */
  begin(expected: Expectation, onSilence: (silence: Silence) => void): Progress & { end(): void } {
    const { name, timeoutMs, heldMs = 0, bytes = 0, isRepeatable } = expected;
    const patienceMs = isRepeatable ? PATIENCE_MS * 2 ** (this.#overtaken.get(name) ?? 0) : Infinity;
    let timer: ReturnType<typeof setTimeout> | undefined;
    let isOver = false;
    const stop = (): void => {
      isOver = true;
      clearTimeout(timer);
      this.#waits.delete(wait);
    };
    const giveUp = (silence: Silence): void => {
      stop();
      onSilence(silence);
    };
    const wait: Wait = { name, aliveAt: 0, isOverdue: false, giveUp };
    const timeOut = (): void => giveUp(new Silence(`no answer in ${timeoutMs} ms`));
    const becomeOverdue = (): void => {
      timer = setTimeout(timeOut, Math.min(timeoutMs - patienceMs, MAX_TIMER_MS));
      wait.isOverdue = true;
      void this.#probeWhileOverdue();
    };
    const expectIn = (ms: number): void => {
      if (isOver) return;
      clearTimeout(timer);
      wait.aliveAt = this.#probeCount;
      wait.isOverdue = false;
      const delayMs = Math.min(ms + Math.min(patienceMs, timeoutMs), MAX_TIMER_MS);
      timer = setTimeout(patienceMs < timeoutMs ? becomeOverdue : timeOut, delayMs);
    };
    const sent = (): void => expectIn(heldMs + travelMs(bytes));
    if (isRepeatable || bytes >= UPLOAD_BYTES) this.#waits.add(wait);
    sent();
    return {
      sent,
      heard: () => expectIn(0),
      end: () => {
        if (!isOver) this.#overtaken.delete(name);
        stop();
      },
    };
  }

  /** Resolves once a small request has been answered, which leaves a connection that works for the next one. */
  async reach(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    await this.run({ name: "probe", timeoutMs, isRepeatable: true, signal }, this.probes.ask).catch(
      (error: unknown) => (error instanceof Silence && error.isOvertaken) || Promise.reject(error),
    );
  }

  /** Small requests beside an upload show whether the network still works. */
  async #escort(timeoutMs: number, signal: AbortSignal, upload: AbortController): Promise<void> {
    await pause(ESCORT_DELAY_MS, signal);
    while (!signal.aborted) {
      // They may be queued behind the upload, so they get twice the time. A broken upload fails by itself.
      await this.reach(2 * timeoutMs, signal).catch((error) => error instanceof Silence && upload.abort(error));
      await pause(PATIENCE_MS, signal);
    }
  }

  async #probeWhileOverdue(): Promise<void> {
    if (this.#isProbing) return;
    this.#isProbing = true;
    for (let overdue = this.#overdue(); overdue.length > 0; overdue = this.#overdue()) {
      const probe = ++this.#probeCount;
      const deadline = AbortSignal.timeout(PATIENCE_MS);
      const asking = this.probes.askAnew(deadline).then(() => true);
      const isAnswered = await unlessAborted(asking, deadline).catch(() => false);
      if (!deadline.aborted) await pause(GRACE_MS);
      const isSilent = (wait: Wait): boolean => this.#waits.has(wait) && wait.aliveAt < probe;
      const overtaken = new Set(isAnswered ? overdue.filter(isSilent).map(({ name }) => name) : []);
      if (overtaken.size === 0) continue;
      for (const name of overtaken) this.#overtaken.set(name, (this.#overtaken.get(name) ?? 0) + 1);
      this.probes.onDead?.();
      for (const wait of [...this.#waits].filter(isSilent))
        wait.giveUp(new Silence("its connection went silent", true));
    }
    this.#isProbing = false;
  }

  #overdue(): Wait[] {
    return [...this.#waits].filter(({ isOverdue }) => isOverdue);
  }
}

/** The same answer, whose body tells `progress` of each piece as it is read. */
export function watched(response: Response, { heard }: Progress): Response {
  heard();
  if (!response.body || Number(response.headers.get("content-length") ?? Infinity) <= ONE_PIECE_BYTES) return response;
  const transform: TransformerTransformCallback<Uint8Array, Uint8Array> = (piece, stream) => {
    heard();
    stream.enqueue(piece);
  };
  return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
}
