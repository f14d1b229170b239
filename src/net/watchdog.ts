const CHECKS_PER_LIMIT = 4;

/**
 * Notices a connection that has gone silent, within a quarter more than its limit. It counts checks and reads no
 * clock, so a process that was paused does not blame its peers.
 */
export class Watchdog {
  #timer: ReturnType<typeof setInterval> | undefined;
  #silentChecks = 0;

  constructor(
    limitMs: number,
    private readonly onSilent: () => void,
  ) {
    this.setLimit(limitMs);
  }

  readonly heard = (): void => {
    this.#silentChecks = 0;
  };

  readonly stop = (): void => clearInterval(this.#timer);

  /** Starts anew, with another limit. */
  setLimit(limitMs: number): void {
    this.stop();
    this.heard();
    this.#timer = setInterval(() => {
      if (++this.#silentChecks <= CHECKS_PER_LIMIT) return;
      this.stop();
      this.onSilent();
    }, limitMs / CHECKS_PER_LIMIT);
    // In Node, it is for the connection to keep the process alive. A browser's timer is a number.
    Object(this.#timer).unref?.();
  }
}
