// xterm.js ignores fingers. Here a swipe scrolls and glides on, and a long press selects.

import type { Terminal } from "@xterm/xterm";
import { rowHeight, scrollLines } from "./scrolling.js";

const LONG_PRESS_MS = 450;
/** A finger that has moved less than this is still pressing. */
const PRESS_DRIFT_PX = 8;
/** A glide starts at the finger's speed over this last stretch of time. */
const SPEED_SAMPLE_MS = 100;
/** A glide's speed falls by a factor of e in this time, as on iOS. */
const GLIDE_MS = 325;
const MIN_PX_PER_MS = 0.05;

/** Cells from `start` up to `end`, counted row by row from the top of the scrollback. */
interface Cells {
  start: number;
  end: number;
}

export class TouchGestures {
  /** Where the finger has been, from its press or from about `SPEED_SAMPLE_MS` ago. Empty without a finger. */
  #trail: PointerEvent[] = [];
  #pressTimer: ReturnType<typeof setTimeout> | undefined;
  /** The word under a long press, from which the finger extends the selection. */
  #word: Cells | undefined;
  #glideFrame = 0;
  #unscrolledPx = 0;

  constructor(
    private readonly terminal: Terminal,
    private readonly frame: HTMLElement,
    signal: AbortSignal,
  ) {
    frame.addEventListener("pointerdown", (event) => this.#press(event), { signal });
    frame.addEventListener("pointermove", (event) => this.#move(event), { signal });
    frame.addEventListener("pointerup", (event) => this.#lift(event), { signal });
    frame.addEventListener("pointercancel", () => this.#stop(), { signal });
    // The browser would follow a long press with its menu, or with a click that clears the selection.
    const whileSelecting = (event: Event): void => {
      if (!this.#word && (event.type === "touchend" || this.#trail.length === 0)) return;
      event.preventDefault();
      event.stopPropagation();
    };
    for (const type of ["contextmenu", "touchend"])
      frame.addEventListener(type, whileSelecting, { signal, capture: true });
    frame.addEventListener("touchmove", (event) => this.#word && event.preventDefault(), { signal, passive: false });
    terminal.onKey(() => this.#stop());
    signal.addEventListener("abort", () => this.#stop());
  }

  #press(event: PointerEvent): void {
    this.#stop();
    if (event.pointerType !== "touch" || !event.isPrimary) return;
    this.#trail = [event];
    this.#pressTimer = setTimeout(() => {
      this.#word = this.#wordAt(this.#cellAt(event));
      this.#selectTo(event);
    }, LONG_PRESS_MS);
  }

  #move(event: PointerEvent): void {
    const last = this.#trail.at(-1);
    if (last?.pointerId !== event.pointerId) return;
    const distance = last.clientY - event.clientY;
    if (this.#word) this.#selectTo(event);
    else if (this.#trail.length > 1 || Math.abs(distance) > PRESS_DRIFT_PX) {
      clearTimeout(this.#pressTimer);
      const recent = this.#trail.slice(0, -1).filter(({ timeStamp }) => event.timeStamp - timeStamp < SPEED_SAMPLE_MS);
      this.#trail = [...recent, last, event];
      this.#scroll(distance, event);
    }
  }

  #lift(event: PointerEvent): void {
    const [first] = this.#trail;
    const last = this.#trail.at(-1);
    this.#trail = [];
    clearTimeout(this.#pressTimer);
    if (!first || !last || first === last || event.timeStamp - last.timeStamp > SPEED_SAMPLE_MS) return;
    this.#glide((first.clientY - last.clientY) / Math.max(event.timeStamp - first.timeStamp, 1), event);
  }

  #glide(pxPerMs: number, from: PointerEvent): void {
    if (Math.abs(pxPerMs) < MIN_PX_PER_MS) return;
    const startedAt = performance.now();
    this.#glideFrame = requestAnimationFrame(() => {
      const slower = pxPerMs * Math.exp((startedAt - performance.now()) / GLIDE_MS);
      this.#scroll((pxPerMs - slower) * GLIDE_MS, from);
      this.#glide(slower, from);
    });
  }

  #stop(): void {
    clearTimeout(this.#pressTimer);
    cancelAnimationFrame(this.#glideFrame);
    this.#trail = [];
    this.#word = undefined;
    this.#unscrolledPx = 0;
  }

  #scroll(px: number, { clientX, clientY }: PointerEvent): void {
    const height = rowHeight(this.terminal);
    this.#unscrolledPx += px;
    const lines = height > 0 ? Math.trunc(this.#unscrolledPx / height) : 0;
    this.#unscrolledPx -= lines * height;
    if (lines) scrollLines(this.terminal, this.frame, lines, { clientX, clientY });
  }

  #cellAt({ clientX, clientY }: PointerEvent): number {
    const { cols, rows, buffer } = this.terminal;
    const box = (this.frame.querySelector(".xterm-screen") ?? this.frame).getBoundingClientRect();
    const index = (share: number, count: number): number => Math.max(0, Math.min(Math.floor(share * count), count - 1));
    const row = buffer.active.viewportY + index((clientY - box.top) / box.height, rows);
    return row * cols + index((clientX - box.left) / box.width, cols);
  }

  #wordAt(cell: number): Cells {
    const { cols, buffer } = this.terminal;
    const lineOf = (at: number) => buffer.active.getLine(Math.floor(at / cols));
    const isInWord = (at: number): boolean => {
      const content = lineOf(at)?.getCell(at % cols);
      return content !== undefined && (content.getWidth() === 0 || content.getChars().trim() !== "");
    };
    const continuesAt = (at: number): boolean =>
      at > 0 && (at % cols > 0 || lineOf(at)?.isWrapped === true) && isInWord(at - 1) && isInWord(at);
    let [start, end] = [cell, cell + 1];
    while (continuesAt(start)) start--;
    while (continuesAt(end)) end++;
    return { start, end };
  }

  #selectTo(event: PointerEvent): void {
    if (!this.#word) return;
    const { cols } = this.terminal;
    const cell = this.#cellAt(event);
    const start = Math.min(this.#word.start, cell);
    this.terminal.select(start % cols, Math.floor(start / cols), Math.max(this.#word.end, cell + 1) - start);
  }
}
