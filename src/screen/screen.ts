import { giveWay } from "../protocol/slices.js";
import type { TerminalSize } from "../protocol/terminal.js";
import { TerminalBacklog } from "./backlog.js";
import { type CursorLine, TerminalEmulator } from "./emulator.js";

/** Less output than this waits until someone wants the screen. */
const LAZY_LENGTH = 16 * 1024;
const CATCH_UP_MS = 100;
/** More output than this in `CATCH_UP_MS` is a flood, which the emulator reads only once it has ended. */
const FLOOD_LENGTH = 128 * 1024;
/** Output that takes the emulator longer than this counts as a flood too, and only its end is read. */
const MAX_READING_MS = 3000;
const END_LENGTH = 1024;
/** What a screen takes before it has any rows. */
const BASE_BYTES = 256 * 1024;
const MIN_BACKLOG_LENGTH = 64 * 1024;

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
  /** Of the output that the emulator has taken from the backlog. */
  #readingLength = 0;
  #captures: ((drawing: string) => void)[] = [];
  #lineReaders: ((line: CursorLine | undefined) => void)[] = [];
  #serialized: string | undefined;

  constructor(
    size: TerminalSize,
    private scrollback: number,
  ) {
    this.#size = size;
    this.#emulator = new TerminalEmulator(size, scrollback);
    // Not every line feed scrolls, and the screen has rows too.
    this.#backlog = new TerminalBacklog(2 * scrollback + 2000);
  }

  get size(): TerminalSize {
    return this.#size;
  }

  /** About how much memory it takes. */
  get memoryBytes(): number {
    const text = this.#backlog.length + this.#readingLength + (this.#serialized?.length ?? 0);
    return BASE_BYTES + this.#emulator.memoryBytes + 2 * text;
  }

  /** Halves the scrollback and the unread output that it keeps from now on. */
  shrink(): void {
    this.scrollback >>= 1;
    this.#backlog.maxLength = Math.max(this.#backlog.maxLength >> 1, MIN_BACKLOG_LENGTH);
    this.#catchUp();
  }

  /** Bytes count as characters, so they must be ASCII. They must not change afterwards. */
  write(output: string | Uint8Array): void {
    this.#backlog.push(output);
    this.#lengthSinceTimer += output.length;
    if (this.#backlog.length > LAZY_LENGTH) this.#catchUpLater();
  }

  resize({ cols, rows }: TerminalSize): void {
    this.#size = { cols, rows };
    this.#catchUp();
  }

  /**
   * Soon calls back with output that draws the screen and its scrollback on a blank terminal of `size`. It covers
   * every `write` up to the moment of the callback, so later output follows on from it without a gap.
   */
  capture(use: (drawing: string) => void): void {
    this.#captures.push(use);
    this.#catchUp();
  }

  /** The line with the cursor. Nothing on the alternate screen, or if more output has come before it could be read. */
  readCursorLine(): Promise<CursorLine | undefined> {
    return new Promise((resolve) => {
      this.#lineReaders.push(resolve);
      this.#catchUp();
    });
  }

  /** Stops its work. A capture that is under way never calls back. */
  dispose(): void {
    clearTimeout(this.#timer);
    this.#captures = [];
    this.#backlog.take();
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
    void this.#read();
  }

  /** The one place that uses the emulator, so that nothing changes it between the slices of a drawing. */
  async #read(): Promise<void> {
    const emulator = this.#emulator;
    this.#readingLength = this.#backlog.length;
    if (this.#readingLength > 0) this.#serialized = undefined;
    const unread = await emulator.write(this.#backlog.take(), MAX_READING_MS);
    if (unread.length > 0) await emulator.write(TerminalBacklog.summaryOf(unread, END_LENGTH));
    this.#readingLength = 0;
    for (let size: TerminalSize | undefined; size !== this.#size || this.#isUndrawn(); ) {
      await giveWay();
      size = this.#size;
      emulator.keepLines(this.scrollback);
      if (emulator.resize(size)) this.#serialized = undefined;
      if (this.#isUndrawn()) this.#serialized = await emulator.serialize();
    }
    if (this.#captures.length > 0) {
      const drawing = [this.#serialized, ...this.#backlog.peek(), this.#backlog.unfinished].join("");
      for (const use of this.#captures.splice(0)) use(drawing);
    }
    if (this.#lineReaders.length > 0) {
      const line = await emulator.cursorLine();
      for (const use of this.#lineReaders.splice(0)) use(this.#backlog.length > 0 ? undefined : line);
    }
    this.#isReading = false;
    if (this.#captures.length > 0 || !emulator.hasSize(this.#size)) this.#catchUp();
    else if (this.#backlog.length > LAZY_LENGTH) this.#catchUpLater();
  }

  #isUndrawn(): boolean {
    return this.#captures.length > 0 && this.#serialized === undefined;
  }
}
