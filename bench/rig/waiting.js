import { setTimeout as pause } from "node:timers/promises";

const SETUP_LANES = 32;

/** A promise with its own `resolve`. */
export function gate() {
  let resolve;
  const promise = new Promise((given) => {
    resolve = given;
  });
  return Object.assign(promise, { resolve });
}

/** Polls until `check` holds. The trial's time limit bounds it. */
export async function until(check) {
  while (!(await check())) await pause(2);
}

export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** Maps with a few calls in flight at a time. */
export async function mapConcurrently(items, call) {
  const results = [];
  const queue = items.entries();
  const lane = async () => {
    for (const [index, item] of queue) results[index] = await call(item, index);
  };
  await Promise.all(range(SETUP_LANES).map(lane));
  return results;
}

/** How many milliseconds `call` takes. */
export async function timed(call) {
  const start = performance.now();
  await call();
  return performance.now() - start;
}
