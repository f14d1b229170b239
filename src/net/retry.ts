import { backoffMs } from "./backoff.js";
import { pause } from "./pause.js";
import { isTransient } from "./request-error.js";

const MAX_RETRY_AFTER_MS = 10_000;

/** When to stop repeating a request whose failures are transient. By default, never. */
export interface RetryPolicy {
  signal?: AbortSignal;
  /** Hears each transient failure, counted from 1. */
  givesUp?(error: { code?: string; status?: number }, failures: number): boolean;
  /** The longest backoff. Default: 1000. */
  maxDelayMs?: number;
}

/** The wait after `failures` tries, the last of which threw `error`. */
export function retryDelayMs(failures: number, error: unknown, maxDelayMs = 1000): number {
  const asked = isTransient(error) ? Math.min(error.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS) : 0;
  return asked + backoffMs(failures, maxDelayMs);
}

/** Repeats a request, which must be safe to repeat, while its failures are transient. */
export async function retrying<T>(request: () => Promise<T>, { signal, givesUp, maxDelayMs }: RetryPolicy): Promise<T> {
  for (let failures = 1; ; failures++) {
    signal?.throwIfAborted();
    try {
      return await request();
    } catch (error) {
      if (!isTransient(error) || givesUp?.(error, failures)) throw error;
      await pause(retryDelayMs(failures, error, maxDelayMs), signal);
    }
  }
}
