// Output that draws what a terminal holds. Each row is drawn by itself, so that the work can stop between any two.

import type { IBuffer, IBufferCell, IBufferLine, IModes } from "@xterm/headless";
import { giveWay } from "../protocol/slices.js";
import { styleOf } from "./cursor-state.js";
import { packedStyleOf } from "./internals.js";

const CSI = "\x1b[";
const PLAIN = `${CSI}0m`;
/** The oldest scrollback is left out of a drawing that has this many characters. */
const MAX_LENGTH = 2 * 1024 * 1024;

const MODES = {
  applicationCursorKeysMode: "?1h",
  applicationKeypadMode: "?66h",
  bracketedPasteMode: "?2004h",
  insertMode: "4h",
  originMode: "?6h",
  reverseWraparoundMode: "?45h",
  sendFocusMode: "?1004h",
} as const;
const MOUSE_MODES = { none: [], x10: "?9h", vt200: "?1000h", drag: "?1002h", any: "?1003h" } as const;

export function drawModes(modes: IModes): string {
  const set = Object.entries(MODES).flatMap(([name, code]) => (modes[name as keyof typeof MODES] ? code : []));
  const codes = [set, modes.wraparoundMode ? [] : "?7l", MOUSE_MODES[modes.mouseTrackingMode]].flat();
  return codes.map((code) => CSI + code).join("");
}

/** An accent without a letter has a cell of no width, which no output can make again at a chosen place. */
const isBlank = (cell: IBufferCell): boolean => cell.getWidth() === 0 || cell.getChars() === "";

/** Draws a row on an empty one, from its start and in the plain style, which it leaves set. */
function drawCells(line: IBufferLine, cols: number, cell: IBufferCell): { text: string; isFull: boolean } {
  const output: string[] = [];
  const style = { fg: 0, bg: 0 };
  /** The blank cells that the cursor has not passed yet. */
  let blanks = 0;
  const erase = (): string => (blanks > 0 && style.bg !== 0 ? `${CSI}${blanks}X` : "");
  for (let x = 0; x < cols; x += Math.max(cell.getWidth(), 1)) {
    line.getCell(x, cell);
    const isEmpty = isBlank(cell);
    const { fg, bg } = packedStyleOf(cell);
    const isNewStyle = bg !== style.bg || (fg !== style.fg && !isEmpty);
    if (blanks > 0 && (isNewStyle || !isEmpty)) {
      output.push(`${erase()}${CSI}${blanks}C`);
      blanks = 0;
    }
    if (isNewStyle) {
      output.push(styleOf(cell));
      Object.assign(style, { fg, bg });
    }
    if (isEmpty) blanks++;
    else output.push(cell.getChars());
  }
  output.push(erase(), style.fg !== 0 || style.bg !== 0 ? PLAIN : "");
  return { text: output.join(""), isFull: blanks === 0 };
}

/** Draws a row and, unless it is the last, goes to the start of the next. */
function drawRow(buffer: IBuffer, row: number, last: number, cols: number): string {
  const [line, next] = [buffer.getLine(row) as IBufferLine, row < last ? buffer.getLine(row + 1) : undefined];
  const cell = buffer.getNullCell();
  const { text, isFull } = drawCells(line, cols, cell);
  if (!next?.isWrapped) return next ? `${text}\r\n` : text;
  // Only a character past the last column wraps a row. A space does it where the text would not, and is erased.
  const erase = `${CSI}1X`;
  if (!isFull) {
    line.getCell(cols - 1, cell);
    return `${text}${CSI}${cols}G  \r${erase}${CSI}A${CSI}${cols}G${styleOf(cell)}${erase}${PLAIN}${CSI}B\r`;
  }
  next.getCell(0, cell);
  return isBlank(cell) || !cell.isBgDefault() ? `${text} \r${erase}` : text;
}

/** Draws the rows from `first` to `last`, starting at the beginning of an empty row. */
export async function drawRows(buffer: IBuffer, first: number, last: number, cols: number): Promise<string> {
  const rows: string[] = [];
  for (let row = last, length = 0; row >= first && (row >= buffer.baseY || length < MAX_LENGTH); row--) {
    const text = drawRow(buffer, row, last, cols);
    rows.push(text);
    length += text.length;
    await giveWay();
  }
  return rows.reverse().join("");
}

/** Draws a screen and its scrollback. */
export async function drawBuffer(buffer: IBuffer, cols: number): Promise<string> {
  const text = await drawRows(buffer, 0, buffer.length - 1, cols);
  let end = text.length;
  // Empty rows at the bottom matter only if they push others into the scrollback.
  while (buffer.baseY === 0 && text.endsWith("\r\n", end)) end -= 2;
  return text.slice(0, end);
}
