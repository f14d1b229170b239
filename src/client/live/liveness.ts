const TICK_MS = 500;
/** The silence after which the hub is asked, and how long its answer may then take. */
const QUIET_TICKS = 4;
const ANSWER_TICKS = 8;
const LATE_TICKS = 2;

interface LivenessOptions {
  /** Whether anyone is waiting for news. If not, the hub's own rare pings are enough. */
  isWatched(): boolean;
  ping(): void;
  /** The answer is late, but may still come. */
  onLate(): void;
  onDead(): void;
}

/** Notices within 6 s that a connection has died. It counts ticks, so a process that was paused blames nobody. */
export class Liveness {
  readonly #options: LivenessOptions;
  readonly #timer = setInterval(() => this.#tick(), TICK_MS);
  #ticks = 0;
  #hasAsked = false;

  constructor(options: LivenessOptions) {
    this.#options = options;
    Object(this.#timer).unref?.();
  }

  /** Anything that arrives is an answer: a link that is busy is not dead. */
  heard(): void {
    this.#ticks = 0;
    this.#hasAsked = false;
  }

  /** Asks the hub now. */
  ask(): void {
    if (this.#hasAsked) return;
    this.#ticks = 0;
    this.#hasAsked = true;
    this.#options.ping();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    this.#ticks++;
    if (this.#hasAsked && this.#ticks >= ANSWER_TICKS) this.#options.onDead();
    else if (this.#hasAsked && this.#ticks === LATE_TICKS) this.#options.onLate();
    else if (this.#ticks >= QUIET_TICKS && this.#options.isWatched()) this.ask();
  }
}
