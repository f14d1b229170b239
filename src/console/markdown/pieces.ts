// Cuts a growing text into pieces of bounded size, so that an append costs no more than its last piece.

import { useRef } from "react";

/** A stretch of a text. */
export interface Piece {
  start: number;
  text: string;
}

/** Gives the piece that begins at `start`. One that ends before the text does must not change by an append. */
export type Cutter<P extends Piece> = (text: string, start: number, previous?: P) => P;

/** The most text that is parsed, or laid out, in one go. */
export const PIECE_LENGTH = 8000;

/** The pieces of `text`. While it only grows, all but the last are the same objects as before. */
export function usePieces<P extends Piece>(text: string, cut: Cutter<P>): P[] {
  const known = useRef({ text: "", pieces: [] as P[] });
  if (known.current.text === text) return known.current.pieces;
  const hasGrown = text.slice(0, known.current.text.length) === known.current.text;
  const pieces = hasGrown ? known.current.pieces.slice(0, -1) : [];
  for (let start = endOf(pieces.at(-1)); start < text.length; start = endOf(pieces.at(-1))) {
    const piece = cut(text, start, pieces.at(-1));
    // A slice would keep alive the whole text, of which each append makes a new copy.
    pieces.push(start > 0 && endOf(piece) < text.length ? structuredClone(piece) : piece);
  }
  known.current = { text, pieces };
  return pieces;
}

function endOf(piece?: Piece): number {
  return piece ? piece.start + piece.text.length : 0;
}

/** Cuts after a line if it can, else after a word, and never inside a character. */
export function cutPlainText(text: string, start: number): Piece {
  const most = text.slice(start, start + PIECE_LENGTH);
  if (start + most.length === text.length) return { start, text: most };
  const breaks = [most.lastIndexOf("\n") + 1, most.lastIndexOf(" ") + 1];
  const whole = /[\ud800-\udbff]/.test(most.slice(-1)) ? most.length - 1 : most.length;
  return { start, text: most.slice(0, breaks.find((length) => length > PIECE_LENGTH / 2) ?? whole) };
}

/** A style that keeps the scroll bar about right for `length` characters that have not been laid out. */
export function roomFor(length: number): { containIntrinsicBlockSize: string } {
  return { containIntrinsicBlockSize: `auto ${Math.ceil(length / 50) * 1.6}em` };
}
