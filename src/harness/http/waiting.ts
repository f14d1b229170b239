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
