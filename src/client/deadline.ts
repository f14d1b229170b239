import { HubError } from "./hub-error.js";

/** Runs `work`, and gives up on it after `ms` or when `signal` aborts, even if it ignores the signal that it is given. */
export function withDeadline<T>(
  { what, ms, signal }: { what: string; ms: number; signal?: AbortSignal },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const controller = new AbortController();
    const release = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
    };
    const giveUp = (reason: unknown): void => {
      release();
      reject(reason);
      controller.abort(reason);
    };
    const onAbort = (): void => giveUp(signal?.reason);
    const timer = setTimeout(() => giveUp(new HubError(`${what} did not answer in ${ms} ms`, { code: "timeout" })), ms);
    signal?.addEventListener("abort", onAbort);
    work(controller.signal).then(resolve, reject).finally(release);
  });
}
