/** The result of `work`, or `undefined` as soon as `signal` aborts. A later rejection of `work` goes unheard. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => resolve(undefined);
    if (signal.aborted) giveUp();
    else signal.addEventListener("abort", giveUp, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
  });
}

/** The longest wait that a timer can hold. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** The result of `work`, or `undefined` after `ms`. */
export function within<T>(work: Promise<T>, ms: number): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, Math.min(ms, MAX_TIMER_MS), undefined);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Resolves when `signal` aborts. */
export const aborted = (signal: AbortSignal): Promise<undefined> => unlessAborted(new Promise(() => {}), signal);

/** Runs `work`, and gives up on it after `ms` or when `signal` aborts, even if it ignores the signal that it is given. */
export async function withDeadline<T>(
  { ms, signal, timeoutError }: { ms: number; signal?: AbortSignal; timeoutError(): Error },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const deadline = new AbortController();
  const onAbort = (): void => deadline.abort(signal?.reason);
  const timer = setTimeout(() => deadline.abort(timeoutError()), Math.min(ms, MAX_TIMER_MS));
  signal?.addEventListener("abort", onAbort);
  try {
    const result = await unlessAborted(work(deadline.signal), deadline.signal);
    deadline.signal.throwIfAborted();
    return result as T;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", onAbort);
  }
}
