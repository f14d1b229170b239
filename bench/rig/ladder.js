// The search for the most paced replies that a contender carries in time.

import { LATE_MS } from "./pacing.js";

/** About a tenth apart where the contenders stand, since a ratio of two is only as exact as its coarser step. */
const RUNGS = [
  5, 10, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 225, 250, 275, 300, 330, 360, 400, 450, 500, 550, 600, 650, 700,
  750, 800, 900, 1000, 1100, 1200, 1300, 1400, 1600, 1800, 2000, 2200, 2400, 2600, 2800, 3200, 3600, 4000, 4800, 6400,
];

/** Climbs from `expected` until a rung fails, or descends until one holds. Answers the figures of the best rung. */
export async function capacity(paced, input, expected) {
  let hangs = 0;
  async function attempt(replies) {
    // One rung that hangs is too high. A second, or any other error, such as wrong text, ends the search.
    const figures = await paced({ ...input, replies, giveUp: !input.smoke }).catch((error) => {
      if (!error.timedOut || ++hangs > 1) throw error;
      console.log(`  ${error.message}`);
    });
    const holds = figures?.["p99 ms"] < (input.smoke ? Infinity : LATE_MS);
    console.log(`  ${input.contender} at ${replies}: ${holds ? `p99 ${figures["p99 ms"].toFixed(1)} ms` : "too late"}`);
    return holds && figures;
  }
  let best = await attempt(expected);
  if (best) {
    for (const replies of input.smoke ? [] : RUNGS.filter((rung) => rung > expected)) {
      const figures = await attempt(replies);
      if (!figures) return { ...best, "fails at": replies };
      best = figures;
    }
    return best;
  }
  let failed = expected;
  for (const replies of RUNGS.filter((rung) => rung < expected).reverse()) {
    best = await attempt(replies);
    if (best) return { ...best, "fails at": failed };
    failed = replies;
  }
  throw new Error(`even ${failed} replies were too late`);
}
