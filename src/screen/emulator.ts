import serializeAddon from "@xterm/addon-serialize";
import headless from "@xterm/headless";
import type { TerminalSize } from "../protocol/terminal.js";

const CSI = "\x1b[";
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

/** A terminal without a display, which can say how to draw what it holds. */
export class TerminalEmulator {
  readonly #terminal: headless.Terminal;
  readonly #serializer = new serializeAddon.SerializeAddon();
  readonly #settings = new Map<number | "cursor", string>();
  /** The scroll margins of each buffer that has any, as the rows from 1 that a program named. */
  readonly #margins = new Map<string, { top: number; bottom: number }>();

  constructor(size: TerminalSize, scrollback: number) {
    this.#terminal = new headless.Terminal({ ...size, scrollback, allowProposedApi: true, logLevel: "off" });
    this.#terminal.loadAddon(this.#serializer);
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
    const { buffer, modes, cols } = this.#terminal;
    const { type, cursorX, cursorY } = buffer.active;
    const drawing = this.#serializer.serialize({ scrollback: Math.floor(MAX_SCROLLBACK_CELLS / cols) });
    // The serializer ends the normal buffer in the current style, but starts the alternate one as if from none.
    const content = drawing.replace(ENTER_ALTERNATE_SCREEN, `${CSI}0m${ENTER_ALTERNATE_SCREEN}`);
    const margins = this.#margins.get(type);
    const row = cursorY + 1 - (modes.originMode && margins ? margins.top - 1 : 0);
    // No sequence can place the cursor past the last column; the content leaves it there by itself.
    const cursor = cursorX < cols || margins ? `${CSI}${row};${cursorX + 1}H` : "";
    const region = margins ? `${CSI}${margins.top};${margins.bottom}r` : "";
    return [content, ...this.#settings.values(), region, cursor].join("");
  }

  dispose(): void {
    this.#terminal.dispose();
  }

  #observe(sequence: headless.IFunctionIdentifier, observe: (params: number[]) => void): void {
    this.#terminal.parser.registerCsiHandler(sequence, (params) => {
      observe(params.filter((param) => typeof param === "number"));
      return false;
    });
  }
}
