import { TERMINAL_RESET, TERMINAL_WINDOW_BYTES, type TerminalSize } from "../../protocol/terminal.js";
import { endsInsidePair } from "../../protocol/text.js";
import type { CursorLine } from "../../screen/emulator.js";
import type { TerminalScreen } from "../../screen/screen.js";

/** Output goes out at once until this much has come within `BATCH_MS`; the rest of a burst is sent in batches. */
const BURST_LENGTH = 2048;
const BATCH_MS = 2;
/** In UTF-16 units, so at most three times as many bytes. V8 maps fresh memory for each string of 128 KiB or more. */
const FRAME_LENGTH = 120 * 1024;
/** A writer that ignores `hold` is cut off at this backlog, and the screen is drawn anew when that has drained. */
const MAX_BACKLOG_BYTES = 16 * TERMINAL_WINDOW_BYTES;

/** An open socket to the bridge. */
export interface Uplink {
  send(text: string): void;
  resized(size: TerminalSize): void;
  /** Bytes sent that the bridge has not read yet. */
  backlog(): number;
  /** Whether the bridge starts each socket on a blank screen. */
  startsBlank: boolean;
}

/** Takes a terminal's output to the bridge. It keeps the screen, so that it can draw it again on each new socket. */
export class OutputSender {
  #uplink: Uplink | undefined;
  #phase: "live" | "drawing" | "behind" = "drawing";
  #batch = "";
  #timer: NodeJS.Timeout | undefined;
  #burst = { startedAt: 0, length: 0 };
  #isHeld = false;

  constructor(
    private readonly screen: TerminalScreen,
    private readonly hold: (held: boolean) => void,
  ) {}

  /** Resolves when the screen has been sent. */
  connect(uplink: Uplink): Promise<void> {
    this.disconnect();
    this.#uplink = uplink;
    return this.#draw(uplink, uplink.startsBlank ? "" : TERMINAL_RESET);
  }

  /** Until the next socket, output goes only to the screen. */
  disconnect(): void {
    this.#uplink = undefined;
    this.flush();
  }

  /** `text` must not end inside a surrogate pair. */
  write(text: string): void {
    const now = performance.now();
    if (now - this.#burst.startedAt > BATCH_MS) this.#burst = { startedAt: now, length: 0 };
    this.#burst.length += text.length;
    if (this.#batch.length + text.length > FRAME_LENGTH) this.flush();
    this.#batch += text;
    if (this.#burst.length <= BURST_LENGTH || this.#batch.length >= FRAME_LENGTH) this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), BATCH_MS);
  }

  /** The line with the cursor. Nothing while a full-screen program runs, or if more output came meanwhile. */
  async readCursorLine(): Promise<CursorLine | undefined> {
    this.flush();
    const line = await this.screen.readCursorLine();
    return this.#batch === "" ? line : undefined;
  }

  resize(size: TerminalSize): void {
    this.flush();
    this.screen.resize(size);
    if (this.#phase === "live") this.#uplink?.resized(size);
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const text = this.#batch;
    this.#batch = "";
    if (this.#uplink && this.#phase === "live") {
      if (this.#uplink.backlog() > MAX_BACKLOG_BYTES) this.#phase = "behind";
      else sendInFrames(this.#uplink, text);
    }
    this.screen.write(text);
    this.pace();
  }

  /** Call it when the bridge has read more. */
  pace(): void {
    const uplink = this.#uplink;
    const isHeld = uplink !== undefined && uplink.backlog() >= TERMINAL_WINDOW_BYTES;
    if (uplink && !isHeld && this.#phase === "behind") void this.#draw(uplink, TERMINAL_RESET);
    if (isHeld === this.#isHeld) return;
    this.#isHeld = isHeld;
    this.hold(isHeld);
  }

  #draw(uplink: Uplink, prefix: string): Promise<void> {
    this.#phase = "drawing";
    return new Promise((resolve) =>
      this.screen.capture((drawing) => {
        resolve();
        if (uplink !== this.#uplink) return;
        uplink.resized(this.screen.size);
        sendInFrames(uplink, prefix + drawing);
        this.#phase = "live";
      }),
    );
  }
}

function sendInFrames(uplink: Uplink, text: string): void {
  for (let start = 0; start < text.length; ) {
    const end = start + FRAME_LENGTH + Number(endsInsidePair(text.slice(start, start + FRAME_LENGTH)));
    uplink.send(text.slice(start, end));
    start = end;
  }
}
