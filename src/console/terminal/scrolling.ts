// The scrolling that xterm.js leaves to its page.

import type { Terminal } from "@xterm/xterm";

const CURSOR_MODE = 25;

const rowHeight = (terminal: Terminal): number => (terminal.element?.clientHeight ?? 0) / terminal.rows;

/** When someone else's screen is taller than `frame`, keeps the row of a visible cursor in view. */
export function followCursor(terminal: Terminal, frame: HTMLElement): void {
  let isCursorShown = true;
  let followedRow = 0;
  for (const final of ["h", "l"]) {
    terminal.parser.registerCsiHandler({ prefix: "?", final }, (modes) => {
      if (modes.includes(CURSOR_MODE)) isCursorShown = final === "h";
      return false;
    });
  }
  terminal.onRender(() => {
    const row = terminal.buffer.active.cursorY;
    if (!isCursorShown || row === followedRow) return;
    followedRow = row;
    const height = rowHeight(terminal);
    frame.scrollTop = Math.min(row * height, Math.max(frame.scrollTop, (row + 1) * height - frame.clientHeight));
  });
}

/** Lets a finger move through the scrollback. */
export function scrollByTouch(terminal: Terminal, frame: HTMLElement, signal: AbortSignal): void {
  let lastY = 0;
  const start = ({ clientY }: PointerEvent): void => {
    lastY = clientY;
  };
  const move = ({ pointerType, clientY }: PointerEvent): void => {
    if (pointerType !== "touch") return;
    const height = rowHeight(terminal);
    const lines = Math.trunc((lastY - clientY) / height);
    if (!lines) return;
    lastY -= lines * height;
    const before = frame.scrollTop;
    // The part of a tall screen that is out of view comes first.
    frame.scrollTop += lines * height;
    if (frame.scrollTop === before) terminal.scrollLines(lines);
  };
  frame.addEventListener("pointerdown", start, { signal });
  frame.addEventListener("pointermove", move, { signal });
}
