import { backoffMs } from "../net/backoff.js";
import { pause } from "../net/pause.js";
import { onWake } from "../net/wake.js";

/** Waits before a socket's next try. The wait ends early when the page wakes or `signal` aborts. */
export async function backOff(failures: number, maxMs: number, signal: AbortSignal): Promise<void> {
  const woken = new AbortController();
  const unlisten = onWake(() => woken.abort());
  await pause(backoffMs(failures, maxMs), AbortSignal.any([woken.signal, signal]));
  unlisten();
}
