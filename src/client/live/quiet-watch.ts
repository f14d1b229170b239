/** How long a streaming reply may be quiet before the first check, and at most between checks. */
const FIRST_CHECK_MS = 1000;
const LAST_CHECK_MS = 5000;
/** Between checks while no reply is awaited. */
const IDLE_CHECK_MS = 30_000;

/** Calls `check` when events have stopped coming, because a lost last event leaves no gap to see. */
export class QuietWatch {
  readonly #isAwaiting: () => boolean;
  readonly #check: () => void;
  #timer?: ReturnType<typeof setTimeout>;
  #delayMs = FIRST_CHECK_MS;
  #heard = false;

  constructor({ isAwaiting, check, life }: { isAwaiting: () => boolean; check: () => void; life: AbortSignal }) {
    this.#isAwaiting = isAwaiting;
    this.#check = check;
    this.#arm(FIRST_CHECK_MS);
    life.addEventListener("abort", () => {
      clearTimeout(this.#timer);
      // So that nothing which is heard later sets it again.
      this.#delayMs = 0;
    });
  }

  /** Notes a change. In a steady stream this only sets a flag. */
  heard(): void {
    this.#heard = true;
    if (this.#delayMs > FIRST_CHECK_MS) this.#arm(FIRST_CHECK_MS);
  }

  #arm(delayMs: number): void {
    clearTimeout(this.#timer);
    this.#delayMs = delayMs;
    this.#timer = setTimeout(() => this.#look(), delayMs);
  }

  #look(): void {
    const wasQuiet = !this.#heard;
    this.#heard = false;
    if (!this.#isAwaiting()) this.#arm(IDLE_CHECK_MS);
    else this.#arm(wasQuiet ? Math.min(LAST_CHECK_MS, this.#delayMs * 2) : FIRST_CHECK_MS);
    if (wasQuiet) this.#check();
  }
}
