import headless from "@xterm/headless";
import { giveWay } from "../protocol/slices.js";
import type { TerminalSize } from "../protocol/terminal.js";
import { HYPERLINK, limitResize, limitSequences, scrollbackFor, sliceEnd } from "./costs.js";
import { CursorState, PLAIN_TEXT, styleOf } from "./cursor-state.js";
import { drawBuffer, drawModes, drawRows } from "./drawing.js";
import { internalsOf } from "./internals.js";
import { setTerminalWidths } from "./widths.js";

const CSI = "\x1b[";
const SAVE_CURSOR = "\x1b7";
const ENTER_ALTERNATE_SCREEN = `${CSI}?1049h`;

/** Modes that xterm does not tell: whether the cursor shows, and how the mouse is reported. */
const EXTRA_MODES = [25, 1006];

/** What xterm takes for a row, for a cell, and on top of that for a cell with accents or a coloured underline. */
const BYTES = { row: 400, cell: 12, richCell: 160 };
/** Such cells are counted in so many rows, which are picked at random. */
const SAMPLED_ROWS = 16;

/** The line with the cursor, such as a shell's prompt with what has been typed at it. */
export interface CursorLine {
  isEmpty: boolean;
  /** Output that removes the line, and leaves the cursor where it began. */
  erase: string;
  /** Output that draws the line from the start of any empty row, and puts the cursor back in it. */
  draw: string;
}

/** A terminal without a display, which can say how to draw what it holds. */
export class TerminalEmulator {
  readonly #terminal: headless.Terminal;
  #richCellsPerRow = 0;
  readonly #cursor: CursorState;
  readonly #settings = new Map<number | "cursor", string>();
  /** The scroll margins of each buffer that has any, as the rows from 1 that a program named. */
  readonly #margins = new Map<string, { top: number; bottom: number }>();

  constructor(
    size: TerminalSize,
    private lines: number,
  ) {
    const scrollback = scrollbackFor(size.cols, lines);
    this.#terminal = new headless.Terminal({ ...size, scrollback, allowProposedApi: true, logLevel: "off" });
    setTerminalWidths(this.#terminal);
    limitSequences(this.#terminal);
    this.#cursor = new CursorState(this.#terminal);
    const { parser, buffer } = this.#terminal;
    // A drawing has no links.
    parser.registerOscHandler(HYPERLINK, () => true);
    for (const final of ["h", "l"]) {
      this.#observe({ prefix: "?", final }, (modes) => {
        for (const mode of modes) if (EXTRA_MODES.includes(mode)) this.#settings.set(mode, `${CSI}?${mode}${final}`);
      });
    }
    this.#observe({ intermediates: " ", final: "q" }, ([shape]) => this.#settings.set("cursor", `${CSI}${shape} q`));
    this.#observe({ final: "r" }, ([first, last]) => {
      const { rows } = this.#terminal;
      const margins = { top: first || 1, bottom: Math.min(last || rows, rows) };
      if (margins.top < margins.bottom) this.#margins.set(buffer.active.type, margins);
    });
    this.#observe({ intermediates: "!", final: "p" }, () => {
      this.#settings.delete(25);
      this.#margins.delete(buffer.active.type);
    });
    buffer.onBufferChange(() => this.#margins.delete("alternate"));
    parser.registerEscHandler({ final: "c" }, () => {
      this.#settings.clear();
      this.#margins.clear();
      return false;
    });
  }

  get memoryBytes(): number {
    const { buffer, cols } = this.#terminal;
    const rows = buffer.normal.length + buffer.alternate.length;
    return Math.ceil(rows * (BYTES.row + cols * BYTES.cell + this.#richCellsPerRow * BYTES.richCell));
  }

  /** Reads output in slices until it has worked for `maxMs`, and answers what is left. */
  async write(pieces: string[], maxMs = Infinity): Promise<string[]> {
    const { _inputHandler: input } = internalsOf(this.#terminal);
    let workedMs = 0;
    for (const [index, piece] of pieces.entries()) {
      for (let start = 0, end = 0; start < piece.length; start = end) {
        await giveWay();
        if (workedMs > maxMs) return [piece.slice(start), ...pieces.slice(index + 1)];
        const startedAt = performance.now();
        end = sliceEnd(piece, start, this.#terminal);
        input.parse(piece.slice(start, end));
        workedMs += performance.now() - startedAt;
      }
      if (piece) this.#countRichCells();
    }
    return [];
  }

  hasSize({ cols, rows }: TerminalSize): boolean {
    return cols === this.#terminal.cols && rows === this.#terminal.rows;
  }

  /** Answers whether the size is a new one. */
  resize(size: TerminalSize): boolean {
    const terminal = this.#terminal;
    if (this.hasSize(size)) return false;
    limitResize(terminal, size, this.lines, () => terminal.resize(size.cols, size.rows));
    this.#margins.clear();
    return true;
  }

  /** Keeps at most this many lines of scrollback from now on. */
  keepLines(lines: number): void {
    this.lines = lines;
    this.#terminal.options.scrollback = scrollbackFor(this.#terminal.cols, lines);
  }

  /** The output that brings a terminal of this size from its reset state to this one's, which must not change meanwhile. */
  async serialize(): Promise<string> {
    const { buffer, cols, modes } = this.#terminal;
    const { type } = buffer.active;
    // Entering the alternate screen saves the cursor, and fills that screen with the cursor's background.
    const enter = `${this.#cursor.saved("normal")}${ENTER_ALTERNATE_SCREEN}${PLAIN_TEXT}${CSI}2J${CSI}H`;
    const margins = this.#margins.get(type);
    return [
      await drawBuffer(buffer.normal, cols),
      type === "alternate" ? enter + (await drawBuffer(buffer.alternate, cols)) : "",
      drawModes(modes),
      ...this.#settings.values(),
      `${this.#cursor.saved(type)}${SAVE_CURSOR}${PLAIN_TEXT}`,
      margins ? `${CSI}${margins.top};${margins.bottom}r` : "",
      this.#placeCursor(margins?.top ?? 1),
      this.#cursor.current(),
    ].join("");
  }

  /** The line with the cursor, with all the rows that it wraps over. Nothing on the alternate screen. */
  async cursorLine(): Promise<CursorLine | undefined> {
    const buffer = this.#terminal.buffer.active;
    if (buffer.type === "alternate") return undefined;
    const row = buffer.baseY + buffer.cursorY;
    let [start, end] = [row, row];
    while (start > buffer.baseY && buffer.getLine(start)?.isWrapped) start--;
    while (end + 1 < buffer.length && buffer.getLine(end + 1)?.isWrapped) end++;
    const up = (rows: number): string => (rows > 0 ? `${CSI}${rows}A` : "");
    const text = await drawRows(buffer, start, end, this.#terminal.cols);
    return {
      isEmpty: start === row && buffer.cursorX === 0,
      erase: `${up(row - start)}\r${CSI}0m${CSI}J`,
      draw: `${text}${styleOf(internalsOf(this.#terminal)._inputHandler._curAttrData)}${up(end - row)}${CSI}${buffer.cursorX + 1}G`,
    };
  }

  #countRichCells(): void {
    const { lines } = internalsOf(this.#terminal).buffers.normal;
    let count = 0;
    for (let sample = 0; sample < SAMPLED_ROWS; sample++) {
      const { _combined, _extendedAttrs } = lines.get(Math.floor(Math.random() * lines.length));
      count += Object.keys(_combined).length + new Set(Object.values(_extendedAttrs)).size;
    }
    this.#richCellsPerRow = count / SAMPLED_ROWS;
  }

  #placeCursor(topMargin: number): string {
    const { buffer, modes, cols } = this.#terminal;
    const { cursorX, cursorY, baseY } = buffer.active;
    const moveTo = (x: number): string => `${CSI}${cursorY + 1 - (modes.originMode ? topMargin - 1 : 0)};${x + 1}H`;
    if (cursorX < cols) return moveTo(cursorX);
    // No sequence moves the cursor past the last column. Printing the last character again does.
    const line = buffer.active.getLine(baseY + cursorY);
    const x = line?.getCell(cols - 1)?.getWidth() === 0 ? cols - 2 : cols - 1;
    const cell = line?.getCell(x);
    return moveTo(x) + (cell ? styleOf(cell) + (cell.getChars() || " ") : "");
  }

  #observe(sequence: headless.IFunctionIdentifier, observe: (params: number[]) => void): void {
    this.#terminal.parser.registerCsiHandler(sequence, (params) => {
      observe(params.filter((param) => typeof param === "number"));
      return false;
    });
  }
}
