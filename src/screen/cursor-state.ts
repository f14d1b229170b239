// A cursor's style and character sets, and the copy that a program has saved.

import type { IBufferCell, Terminal } from "@xterm/headless";
import { type Charset, type Internals, internalsOf } from "./internals.js";

const ESC = "\x1b";
const CHARSET_NAMES = "0A4C5RQKYE6ZH7=";
/** For each of the four slots of a character set: what fills it, and what switches to it. */
const FILL_SLOT = [`${ESC}(`, `${ESC})`, `${ESC}*`, `${ESC}+`];
const USE_SLOT = ["", "\x0e", `${ESC}n`, `${ESC}o`];
const FLAGS = {
  isBold: 1,
  isDim: 2,
  isItalic: 3,
  isUnderline: 4,
  isBlink: 5,
  isInverse: 7,
  isInvisible: 8,
  isStrikethrough: 9,
  isOverline: 53,
} as const;

/** Output that sets the default style and character set again. */
export const PLAIN_TEXT = `${ESC}[0m${ESC}(B`;

/** Output that sets a cell's style. */
export function styleOf(cell: IBufferCell): string {
  const flags = Object.entries(FLAGS).flatMap(([name, code]) => (cell[name as keyof typeof FLAGS]() ? code : []));
  const foreground = cell.isFgDefault() ? [] : colour(30, cell.getFgColor(), cell.isFgRGB());
  const background = cell.isBgDefault() ? [] : colour(40, cell.getBgColor(), cell.isBgRGB());
  return `${ESC}[${[0, ...flags, ...foreground, ...background].join(";")}m`;
}

function colour(base: number, value: number, isRgb: boolean): number[] {
  if (isRgb) return [base + 8, 2, value >> 16, (value >> 8) & 0xff, value & 0xff];
  return value < 16 ? [base + (value < 8 ? value : value + 52)] : [base + 8, 5, value];
}

/** Writes a terminal's cursor state as output for another terminal, which must be using ASCII in its first slot. */
export class CursorState {
  readonly #core: Internals;
  readonly #charsetNames = new Map<Charset, string>();

  /** The terminal must not have had any output yet. */
  constructor(terminal: Terminal) {
    this.#core = internalsOf(terminal);
    for (const name of CHARSET_NAMES) {
      this.#core._inputHandler.selectCharset(`(${name}`);
      this.#charsetNames.set(this.#core._charsetService.charset, name);
    }
    this.#core._charsetService.reset();
  }

  /** The place, style and character set that were saved in a buffer. */
  saved(type: "normal" | "alternate"): string {
    const buffer = this.#core.buffers[type === "normal" ? "normal" : "alt"];
    const place = `${ESC}[${Math.max(buffer.savedY - buffer.ybase, 0) + 1};${buffer.savedX + 1}H`;
    return place + styleOf(buffer.savedCurAttrData) + this.#fill(0, buffer.savedCharset);
  }

  /** The style and character sets of the text that comes next. */
  current(): string {
    const { charset, glevel, _charsets } = this.#core._charsetService;
    const slots = FILL_SLOT.map((_, slot) => this.#fill(slot, slot === glevel ? charset : _charsets[slot]));
    return styleOf(this.#core._inputHandler._curAttrData) + slots.join("") + USE_SLOT[glevel];
  }

  #fill(slot: number, charset: Charset): string {
    return charset ? `${FILL_SLOT[slot]}${this.#charsetNames.get(charset)}` : "";
  }
}
