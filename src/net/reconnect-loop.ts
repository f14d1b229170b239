// The loop behind every socket that connects again by itself, in agents and in apps.

import { pause } from "./pause.js";
import { unlessAborted } from "./waiting.js";
import { onWake } from "./wake.js";

/** One try at a connection. */
export interface Attempt {
  /** Aborts when this try is over, for whatever reason: close its socket then. */
  signal: AbortSignal;
  /** How many tries in a row have failed before this one. */
  failures: number;
  /** Says that the connection works, so that the next wait is a short one. */
  succeeded(): void;
  /** Says that the connection has ended, as the return of `connect` does. */
  lost(): void;
}

export interface ReconnectOptions {
  /** Ends the loop. */
  signal: AbortSignal;
  /** The wait after this many failures, from 1. It ends early when a page wakes. */
  delayMs(failures: number): number;
  /** Runs one connection. Returning asks for another, and a throw ends the loop. */
  connect(attempt: Attempt): Promise<unknown>;
}

export class ReconnectLoop {
  /** The running try, or the wait after it. */
  #step = new AbortController();
  #failures = 0;
  #skipsWait = false;

  /** Resolves when `signal` has aborted, and rejects with what `connect` throws. */
  async run({ signal, delayMs, connect }: ReconnectOptions): Promise<void> {
    signal.addEventListener("abort", this.restart);
    while (!signal.aborted) {
      const step = this.#nextStep();
      const succeeded = (): void => {
        this.#failures = 0;
      };
      const attempt = { signal: step.signal, failures: this.#failures, succeeded, lost: () => step.abort() };
      try {
        await unlessAborted(connect(attempt), step.signal);
      } finally {
        step.abort();
      }
      if (this.#skipsWait) continue;
      const wait = this.#nextStep();
      const stopListening = onWake(() => wait.abort());
      await pause(delayMs(++this.#failures), wait.signal);
      stopListening();
    }
  }

  /** Gives up the running try or wait, and tries again at once. */
  readonly restart = (): void => {
    this.#failures = 0;
    this.#skipsWait = true;
    this.#step.abort();
  };

  #nextStep(): AbortController {
    this.#skipsWait = false;
    this.#step = new AbortController();
    return this.#step;
  }
}
