// A few bytes of output can cost xterm seconds and gigabytes. This file bounds each way in which they can.

import type { TerminalSize } from "../protocol/terminal.js";
import { internalsOf, type LineInternals } from "./internals.js";

/** Sequences that repeat something as often as they say. xterm would obey a count of two billion. */
const REPEATING = ["b", "I", "L", "M", "S", "T", "Z"];
const MAX_REPEATS = 1000;
/** A cell takes no more accents at this many UTF-16 units. The longest emoji, a region's flag, has 14. */
const MAX_CELL_LENGTH = 16;
/** A longer title, link or other string is ignored. */
const MAX_STRING_LENGTH = 8192;
export const HYPERLINK = 8;
/** xterm keeps a link until its line has scrolled away, which a line that is redrawn in place never does. */
const MAX_LINKS = 2000;
/** A very wide screen gets less scrollback. */
const MAX_SCROLLBACK_CELLS = 1_000_000;
/** Lines are cut, and not wrapped anew, if a narrower size would make more rows than this. */
const MAX_REFLOWED_ROWS = 20_000;
/** xterm does not wrap anew for the oldest Windows consoles, and has no other switch for it. */
const NO_REFLOW = { buildNumber: 1 };

const SLICE_LENGTH = 512;
/** The dearest sequences cost as much as a thousand rows or columns, so a slice has fewer on a larger screen. */
const SLICE_ROWS_AND_COLUMNS = 1000;
/** What ends a style, a move of the cursor, or erasing in a line. */
const CHEAP_FINALS = new Set([..."mABCDGHKX"].map((final) => final.charCodeAt(0)));
const [ESC, CSI, BRACKET] = [0x1b, 0x9b, 0x5b];

/** What `limitTerminal` needs of an xterm.js terminal. */
export interface LimitedTerminal extends Readonly<TerminalSize> {
  options: { scrollback?: number; windowsPty?: { buildNumber?: number } };
  parser: {
    registerCsiHandler(id: { final: string }, handle: (params: (number | number[])[]) => boolean): unknown;
    registerOscHandler(id: number, handle: () => boolean): unknown;
  };
  resize(cols: number, rows: number): void;
  write(data: string | Uint8Array, done?: () => void): void;
}

/** Where the slice of output that begins at `start` ends. A terminal of this size reads any slice within milliseconds. */
export function sliceEnd(output: string | Uint8Array, start: number, { cols, rows }: TerminalSize): number {
  const codeAt = (at: number): number => (typeof output === "string" ? output.charCodeAt(at) : (output[at] as number));
  const end = Math.min(start + SLICE_LENGTH, output.length);
  let sequences = SLICE_ROWS_AND_COLUMNS / (cols + rows);
  for (let at = start + 1; at < end; at++) {
    const code = codeAt(at);
    if (code !== ESC && code !== CSI) continue;
    let final = codeAt(at + 1) === BRACKET ? at + 2 : at + 1;
    while (final < end && codeAt(final) >> 4 === 3) final++;
    if (!CHEAP_FINALS.has(codeAt(final)) && --sequences < 1) return at;
  }
  return end;
}

const limitedLines = new WeakSet<LineInternals>();

/** All terminals share the class of their lines. */
function limitCells(terminal: LimitedTerminal): void {
  const line: LineInternals = Object.getPrototypeOf(internalsOf(terminal).buffers.normal.lines.get(0));
  if (limitedLines.has(line)) return;
  limitedLines.add(line);
  const add = line.addCodepointToCell;
  line.addCodepointToCell = function (index, codePoint, width) {
    if (this.getString(index).length < MAX_CELL_LENGTH) add.call(this, index, codePoint, width);
  };
}

function limitStrings(terminal: LimitedTerminal): void {
  const { _oscParser: osc, _dcsParser: dcs } = internalsOf(terminal)._inputHandler._parser;
  let length = 0;
  for (const parser of [osc, dcs]) {
    const put = parser.put.bind(parser);
    parser.put = (data, start, end) => {
      length += end - start;
      if (length <= MAX_STRING_LENGTH) put(data, start, end);
    };
  }
  const unlessTooLong =
    (end: typeof osc.end): typeof osc.end =>
    (isWhole, ...rest) => {
      const fits = length <= MAX_STRING_LENGTH;
      length = 0;
      return end(isWhole && fits, ...rest);
    };
  osc.end = unlessTooLong(osc.end.bind(osc));
  dcs.unhook = unlessTooLong(dcs.unhook.bind(dcs));
}

/** Bounds what one sequence can cost. */
export function limitSequences(terminal: LimitedTerminal): void {
  const { parser } = terminal;
  for (const final of REPEATING) parser.registerCsiHandler({ final }, ([count]) => Number(count) > MAX_REPEATS);
  parser.registerOscHandler(HYPERLINK, () => {
    for (const oldest of internalsOf(terminal).buffers.active.markers.slice(0, -MAX_LINKS)) oldest.dispose();
    return false;
  });
  limitCells(terminal);
  limitStrings(terminal);
}

/** The lines of scrollback that a terminal of this width keeps. */
export const scrollbackFor = (cols: number, lines: number): number =>
  Math.min(lines, Math.floor(MAX_SCROLLBACK_CELLS / cols));

/** Runs `resize`. xterm would wrap every line anew before it drops those that no longer fit, so they go first. */
export function limitResize(terminal: LimitedTerminal, size: TerminalSize, lines: number, resize: () => void): void {
  const { options } = terminal;
  const { lines: buffer } = internalsOf(terminal).buffers.normal;
  const scrollback = scrollbackFor(size.cols, lines);
  let [kept, reflowed] = [0, 0];
  while (kept < buffer.length && (kept < terminal.rows || reflowed < scrollback + size.rows)) {
    const length = buffer.get(buffer.length - ++kept).getTrimmedLength();
    reflowed += Math.max(1, Math.floor(length / size.cols));
  }
  const { windowsPty } = options;
  if (kept < buffer.length) options.scrollback = Math.max(kept - terminal.rows, 1);
  if (reflowed > MAX_REFLOWED_ROWS) options.windowsPty = NO_REFLOW;
  options.scrollback = Math.max(options.scrollback ?? 0, scrollback);
  resize();
  Object.assign(options, { scrollback, windowsPty });
}

/**
 * Keeps any output from freezing an xterm.js terminal or filling its memory, with the limits that the hub and agents
 * use. The terminal needs the option `allowProposedApi`.
 */
export function limitTerminal(terminal: LimitedTerminal): void {
  const [write, resize] = [terminal.write.bind(terminal), terminal.resize.bind(terminal)];
  const { scrollback = 0 } = terminal.options;
  limitSequences(terminal);
  // xterm gives way to other work only between writes.
  terminal.write = (data, done) => {
    for (let start = 0, end = 0; start < data.length; start = end) {
      end = sliceEnd(data, start, terminal);
      write(data.slice(start, end));
    }
    write("", done);
  };
  terminal.resize = (cols, rows) => {
    if (cols === terminal.cols && rows === terminal.rows) return;
    limitResize(terminal, { cols, rows }, scrollback, () => resize(cols, rows));
  };
}
