// Long work on the event loop. All such work together gets a few milliseconds of each turn, one job after another.

const TURN_MS = 5;
/** The clock is read after this many steps, so that a small job never waits for large ones. */
const STEPS_PER_CHECK = 256;
const BYTES_PER_STEP = 256;

const waiting: (() => void)[] = [];
let turnEndsAt: number | undefined;

function beginTurn(): number {
  turnEndsAt = performance.now() + TURN_MS;
  setImmediate(() => {
    turnEndsAt = undefined;
    if (waiting.length > 0) beginTurn();
    waiting.shift()?.();
  });
  return turnEndsAt;
}

/** Resolves at once if this turn has time left, and otherwise in a later turn. */
export function giveWay(): Promise<void> | undefined {
  if (performance.now() < (turnEndsAt ?? beginTurn())) return undefined;
  return new Promise((resolve) => waiting.push(resolve));
}

/** Counts the steps of one job, each of about a microsecond: `if (steps.add(bytes)) await giveWay()`. */
export class Steps {
  #count = 0;

  /** Counts a step that has handled `bytes`, and answers whether it is time to give way. */
  add(bytes = 0): boolean {
    this.#count += 1 + bytes / BYTES_PER_STEP;
    if (this.#count < STEPS_PER_CHECK) return false;
    this.#count = 0;
    return true;
  }
}
