import serializeAddon from "@xterm/addon-serialize";
import headless from "@xterm/headless";
import type { TerminalSize } from "../protocol/terminal.js";
import { CursorState, PLAIN_TEXT, styleOf } from "./cursor-state.js";
import { setTerminalWidths } from "./widths.js";

const CSI = "\x1b[";
const SAVE_CURSOR = "\x1b7";
const ENTER_ALTERNATE_SCREEN = `${CSI}?1049h`;

/** Modes that the serializer leaves out: whether the cursor shows, and how the mouse is reported. */
const EXTRA_MODES = [25, 1006];

/** Sequences that repeat something as often as they say. xterm would obey a count of two billion. */
const REPEATING = ["b", "I", "L", "M", "S", "T", "Z"];
const MAX_REPEATS = 1000;
/** xterm gives way to other work only between writes, and a few bytes can ask for a thousand lines. */
const WRITE_LENGTH = 512;
/** Drawing blocks the process for a time that grows with the cells, so a very wide screen gets less scrollback. */
const MAX_SCROLLBACK_CELLS = 1_000_000;
const HYPERLINK = 8;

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
  readonly #serializer = new serializeAddon.SerializeAddon();
  readonly #cursor: CursorState;
  readonly #settings = new Map<number | "cursor", string>();
  /** The scroll margins of each buffer that has any, as the rows from 1 that a program named. */
  readonly #margins = new Map<string, { top: number; bottom: number }>();

  constructor(size: TerminalSize, scrollback: number) {
    this.#terminal = new headless.Terminal({ ...size, scrollback, allowProposedApi: true, logLevel: "off" });
    this.#terminal.loadAddon(this.#serializer);
    setTerminalWidths(this.#terminal);
    this.#cursor = new CursorState(this.#terminal);
    const { parser, buffer } = this.#terminal;
    for (const final of REPEATING) parser.registerCsiHandler({ final }, ([count]) => Number(count) > MAX_REPEATS);
    // xterm keeps every link until its line has scrolled away, which a line that is redrawn in place never does.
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

  /** Reads output in the background, giving way to other work between the pieces. */
  write(pieces: string[], done: () => void): void {
    for (const piece of pieces) {
      for (let at = 0; at < piece.length; at += WRITE_LENGTH) this.#terminal.write(piece.slice(at, at + WRITE_LENGTH));
    }
    this.#terminal.write("", done);
  }

  resize({ cols, rows }: TerminalSize): void {
    if (cols === this.#terminal.cols && rows === this.#terminal.rows) return;
    this.#terminal.resize(cols, rows);
    this.#margins.clear();
  }

  /** The output that brings a terminal of this size from its reset state to this one's. */
  serialize(): string {
    const { buffer, cols } = this.#terminal;
    const { type } = buffer.active;
    const drawing = this.#serializer.serialize({ scrollback: Math.floor(MAX_SCROLLBACK_CELLS / cols) });
    // Entering the alternate screen saves the cursor, and fills that screen with the cursor's background.
    const enter = `${this.#cursor.saved("normal")}${ENTER_ALTERNATE_SCREEN}${PLAIN_TEXT}${CSI}2J`;
    const margins = this.#margins.get(type);
    return [
      drawing.replace(ENTER_ALTERNATE_SCREEN, enter),
      ...this.#settings.values(),
      `${this.#cursor.saved(type)}${SAVE_CURSOR}${PLAIN_TEXT}`,
      margins ? `${CSI}${margins.top};${margins.bottom}r` : "",
      this.#placeCursor(margins?.top ?? 1),
      this.#cursor.current(),
    ].join("");
  }

  /** The line with the cursor, with all the rows that it wraps over. Nothing on the alternate screen. */
  cursorLine(): CursorLine | undefined {
    const buffer = this.#terminal.buffer.active;
    if (buffer.type === "alternate") return undefined;
    const row = buffer.baseY + buffer.cursorY;
    let [start, end] = [row, row];
    while (start > buffer.baseY && buffer.getLine(start)?.isWrapped) start--;
    while (end + 1 < buffer.length && buffer.getLine(end + 1)?.isWrapped) end++;
    const up = (rows: number): string => (rows > 0 ? `${CSI}${rows}A` : "");
    const text = this.#serializer.serialize({ range: { start, end }, excludeModes: true });
    return {
      isEmpty: start === row && buffer.cursorX === 0,
      erase: `${up(row - start)}\r${CSI}0m${CSI}J`,
      draw: `${text}${up(end - row)}${CSI}${buffer.cursorX + 1}G`,
    };
  }

  dispose(): void {
    this.#terminal.dispose();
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
