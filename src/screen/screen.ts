import type { TerminalSize } from "../protocol/terminal.js";
import { TerminalBacklog } from "./backlog.js";
import { type CursorLine, TerminalEmulator } from "./emulator.js";

/** Less output than this waits until someone wants the screen. */
const LAZY_LENGTH = 16 * 1024;
const CATCH_UP_MS = 100;
/** More output than this in `CATCH_UP_MS` is a flood, which the emulator reads only once it has ended. */
const FLOOD_LENGTH = 128 * 1024;

/**
 * What a terminal shows, for whoever comes late. An emulator is far slower than a socket, so it reads the output
 * later, in batches, and skips what a flood has scrolled away.
 */
export class TerminalScreen {
  readonly #emulator: TerminalEmulator;
  readonly #backlog: TerminalBacklog;
  #size: TerminalSize;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #lengthSinceTimer = 0;
  #isReading = false;
  #waiting: (() => void)[] = [];
  #serialized: string | undefined;

  constructor(size: TerminalSize, scrollback: number) {
    this.#size = size;
    this.#emulator = new TerminalEmulator(size, scrollback);
    // Not every line feed scrolls, and the screen has rows too.
    this.#backlog = new TerminalBacklog(2 * scrollback + 2000);
  }

  get size(): TerminalSize {
    return this.#size;
  }

  /** Bytes count as characters, so they must be ASCII. They must not change afterwards. */
  write(output: string | Uint8Array): void {
    this.#backlog.push(output);
    this.#lengthSinceTimer += output.length;
    if (this.#backlog.length > LAZY_LENGTH) this.#catchUpLater();
  }

  resize({ cols, rows }: TerminalSize): void {
    this.#size = { cols, rows };
    this.#serialized = undefined;
    this.#catchUp();
  }

  /**
   * Soon calls back with output that draws the screen and its scrollback on a blank terminal of `size`. It covers
   * every `write` up to the moment of the callback, so later output follows on from it without a gap.
   */
  capture(use: (drawing: string) => void): void {
    this.#waiting.push(() => {
      this.#serialized ??= this.#emulator.serialize();
      use([this.#serialized, ...this.#backlog.peek(), this.#backlog.unfinished].join(""));
    });
    this.#catchUp();
  }

  /** The line with the cursor. Nothing on the alternate screen, or if more output has come before it could be read. */
  readCursorLine(): Promise<CursorLine | undefined> {
    return new Promise((resolve) => {
      this.#waiting.push(() => resolve(this.#backlog.length > 0 ? undefined : this.#emulator.cursorLine()));
      this.#catchUp();
    });
  }

  /** Frees the emulator. A capture that is under way never calls back. */
  dispose(): void {
    clearTimeout(this.#timer);
    this.#waiting = [];
    this.#emulator.dispose();
  }

  #catchUpLater(): void {
    if (this.#timer !== undefined) return;
    this.#lengthSinceTimer = 0;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (this.#lengthSinceTimer > FLOOD_LENGTH) this.#catchUpLater();
      else this.#catchUp();
    }, CATCH_UP_MS);
  }

  #catchUp(): void {
    if (this.#isReading) return;
    this.#isReading = true;
    if (this.#backlog.length > 0) this.#serialized = undefined;
    this.#emulator.write(this.#backlog.take(), () => {
      this.#isReading = false;
      this.#emulator.resize(this.#size);
      for (const read of this.#waiting.splice(0)) read();
    });
  }
}
