import { backoffMs } from "../../net/backoff.js";
import { pause } from "../../net/pause.js";
import { isTransient } from "./errors.js";

const MAX_DELAY_MS = 1000;
const MAX_RETRY_AFTER_MS = 10_000;
const TRIES = 4;

/** The wait after `failures` tries, the last of which threw `error`. */
export function retryDelayMs(failures: number, error: unknown): number {
  const asked = isTransient(error) ? Math.min(error.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS) : 0;
  return Math.max(asked, backoffMs(failures, MAX_DELAY_MS));
}

/** Repeats a call that is safe to repeat while its failures are transient: a few times, or until `until` aborts. */
export async function retrying<T>(call: () => Promise<T>, until?: AbortSignal): Promise<T> {
  for (let tries = 1; ; tries++) {
    until?.throwIfAborted();
    try {
      return await call();
    } catch (error) {
      if (!isTransient(error) || (!until && tries === TRIES)) throw error;
      await pause(retryDelayMs(tries, error), until);
    }
  }
}
