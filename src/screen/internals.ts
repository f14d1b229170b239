// The parts of xterm that it has no public way to reach. They are the same in a browser and without one.

import type { IBufferCell } from "@xterm/headless";

/** A table of replacement characters, or nothing for ASCII. */
export type Charset = object | undefined;

export interface LineInternals {
  /** By column, the text of the cells with accents, and the styles that need more than two numbers. */
  _combined: Record<number, string>;
  _extendedAttrs: Record<number, object>;
  getString(index: number): string;
  getTrimmedLength(): number;
  addCodepointToCell(index: number, codePoint: number, width: number): void;
}

interface BufferInternals {
  ybase: number;
  savedX: number;
  savedY: number;
  savedCurAttrData: IBufferCell;
  savedCharset: Charset;
  lines: { length: number; get(index: number): LineInternals };
  markers: { dispose(): void }[];
}

interface StringParser {
  put(data: Uint32Array, start: number, end: number): void;
}

type EndOfString = (isWhole: boolean, ...rest: unknown[]) => unknown;

export interface Internals {
  buffers: { normal: BufferInternals; alt: BufferInternals; active: BufferInternals };
  _inputHandler: {
    _curAttrData: IBufferCell;
    _parser: { _oscParser: StringParser & { end: EndOfString }; _dcsParser: StringParser & { unhook: EndOfString } };
    selectCharset(slotAndName: string): void;
    /** Reads output at once, where `write` sets a timer. */
    parse(output: string): void;
  };
  _charsetService: { charset: Charset; glevel: number; _charsets: Charset[]; reset(): void };
}

export const internalsOf = (terminal: object): Internals => (terminal as { _core: Internals })._core;

/** A cell's colours and flags as two numbers, which are both 0 for plain text. */
export const packedStyleOf = (cell: IBufferCell): { fg: number; bg: number } =>
  cell as unknown as { fg: number; bg: number };
