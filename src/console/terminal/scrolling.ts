// The scrolling that xterm.js leaves to its page.

import type { Terminal } from "@xterm/xterm";

const CURSOR_MODE = 25;

export const rowHeight = (terminal: Terminal): number => (terminal.element?.clientHeight ?? 0) / terminal.rows;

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

/** Scrolls as a mouse wheel at `point` would: a taller screen first, then the program or else the scrollback. */
export function scrollLines(terminal: Terminal, frame: HTMLElement, lines: number, point: MouseEventInit): void {
  const before = frame.scrollTop;
  frame.scrollTop += lines * rowHeight(terminal);
  if (frame.scrollTop !== before) return;
  const { buffer, modes, options } = terminal;
  const takesWheel = buffer.active.type === "alternate" || modes.mouseTrackingMode !== "none";
  // Git's pager stays on the normal screen. A shell that asks for the same arrow keys also asks for bracketed paste.
  const isPager = modes.applicationCursorKeysMode && !modes.bracketedPasteMode;
  if (options.disableStdin || !(takesWheel || isPager)) terminal.scrollLines(lines);
  else if (!takesWheel) terminal.input((lines < 0 ? "\x1bOA" : "\x1bOB").repeat(Math.abs(lines)));
  else {
    // xterm turns each wheel event into one arrow key or one mouse report, whichever the program expects.
    const wheel = { ...point, deltaY: Math.sign(lines), deltaMode: WheelEvent.DOM_DELTA_LINE, cancelable: true };
    for (let left = Math.abs(lines); left > 0; left--) terminal.element?.dispatchEvent(new WheelEvent("wheel", wheel));
  }
}
