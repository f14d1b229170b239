import { pause } from "../net/pause.js";
import type { Core } from "./core.js";

/**
 * Runs `step` in the background until the function that it gives is called. A step answers how long to wait before
 * the next, or nothing if there is no more to do. One that fails is tried again.
 */
export function repeating({ log }: Core, what: string, step: () => Promise<number | undefined>): () => Promise<void> {
  const stopping = new AbortController();
  async function run(): Promise<void> {
    let hasFailed = false;
    while (!stopping.signal.aborted) {
      let waitMs: number | undefined = 1000;
      try {
        waitMs = await step();
        hasFailed = false;
      } catch (err) {
        if (!hasFailed) log.warn({ err }, `${what} has failed, and will be tried again`);
        hasFailed = true;
      }
      if (waitMs === undefined) return;
      await pause(waitMs, stopping.signal);
    }
  }
  const running = run();
  return () => {
    stopping.abort();
    return running;
  };
}
