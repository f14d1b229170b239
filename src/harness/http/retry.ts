import { backoffMs } from "../../protocol/backoff.js";
import { pause } from "../../protocol/pause.js";
import { isPassing } from "./errors.js";

const MAX_DELAY_MS = 1000;
const MAX_RETRY_AFTER_MS = 10_000;
const TRIES = 4;

/** The wait after `failures` tries, the last of which threw `error`. */
export function retryDelayMs(failures: number, error: unknown): number {
  const asked = isPassing(error) ? Math.min(error.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS) : 0;
  return Math.max(asked, backoffMs(failures, MAX_DELAY_MS));
}

/** Repeats a call that is safe to repeat while its failures are passing ones: a few times, or until `until` aborts. */
export async function retrying<T>(call: () => Promise<T>, until?: AbortSignal): Promise<T> {
  for (let tries = 1; ; tries++) {
    until?.throwIfAborted();
    try {
      return await call();
    } catch (error) {
      if (!isPassing(error) || (!until && tries === TRIES)) throw error;
      await pause(retryDelayMs(tries, error), until);
    }
  }
}
