// Text of which some pieces are on disk. Strings and blobs never change, so a list of pieces is a snapshot that can
// be taken inside a rule and read afterwards, at the pace of whoever it is for.

import { giveWay } from "../../protocol/slices.js";
import { endsInsidePair } from "../../protocol/text.js";
import { readSlice, SLICE_BYTES } from "./blobs.js";
import type { Session } from "./store.js";

/** A stretch of a blob, in UTF-8. */
export interface Span {
  blobId: string;
  start: number;
  bytes: number;
  /** It stands inside a JSON string, and is escaped as it is read. */
  isQuoted?: true;
}

export type Piece = string | Span;

/** A string unless some of it is on disk. */
export type LongText = string | Piece[];

/** What a span takes in memory, or in a row. */
export const SPAN_BYTES = 100;

export const bytesIn = (piece: Piece): number => (typeof piece === "string" ? Buffer.byteLength(piece) : piece.bytes);

const piecesOf = (text: LongText): Piece[] => (typeof text === "string" ? [text] : text);

/** About the size of a text once it has been read. */
export const lengthOf = (text: LongText): number =>
  piecesOf(text).reduce((sum: number, piece) => sum + (typeof piece === "string" ? piece.length : piece.bytes), 0);

/** About the memory that a text takes until then. */
export const heldLengthOf = (text: LongText): number =>
  typeof text === "string"
    ? text.length
    : text.reduce((sum: number, piece) => sum + (typeof piece === "string" ? piece.length : SPAN_BYTES), 0);

export function joinText(texts: (LongText | Span)[], separator = ""): LongText {
  const pieces: Piece[] = [];
  let last = "";
  for (const [index, text] of texts.entries()) {
    if (index > 0) last += separator;
    for (const piece of Array.isArray(text) ? text : [text]) {
      if (typeof piece === "string") last += piece;
      else {
        pieces.push(last, piece);
        last = "";
      }
    }
  }
  return pieces.length === 0 ? last : [...pieces, last];
}

export const jsonArray = (elements: (LongText | Span)[]): LongText => joinText(["[", joinText(elements, ","), "]"]);

export function jsonString(pieces: Piece[]): LongText {
  const quote = (piece: Piece): Piece =>
    typeof piece === "string" ? JSON.stringify(piece).slice(1, -1) : { ...piece, isQuoted: true };
  return joinText(['"', ...pieces.map(quote), '"']);
}

/** Like `stringifyWith`, for members that may be on disk. */
export function jsonObject(value: object, members: Record<string, LongText | undefined>): LongText {
  const own = JSON.stringify(value).slice(1, -1);
  const more = Object.entries(members).flatMap(([name, json]) =>
    json === undefined ? [] : [joinText([`"${name}":`, json])],
  );
  return joinText(["{", joinText(own ? [own, ...more] : more, ","), "}"]);
}

/** Escapes touch only ASCII, so each byte can stand for itself, even where a slice ends inside a character. */
const escaped = (bytes: Buffer): Buffer =>
  Buffer.from(JSON.stringify(bytes.toString("latin1")), "latin1").subarray(1, -1);

function* encodedSlices(text: string): Generator<Buffer> {
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + SLICE_BYTES;
    if (endsInsidePair(text.slice(start, end))) end++;
    yield Buffer.from(text.slice(start, end));
  }
}

/** How many of the first bytes belong to a character that began before them. */
function continuationsIn(bytes: Buffer): number {
  let count = 0;
  while (((bytes[count] ?? 0) & 0xc0) === 0x80) count++;
  return count;
}

/** Reads pieces. It remembers the last slice, which neighbouring parts share. */
export class TextReader {
  private last?: { blobId: string; start: number; bytes: Buffer };

  constructor(private readonly session: Session) {}

  /** The text's bytes, in chunks of about a slice. */
  async *chunks(text: LongText): AsyncGenerator<Buffer> {
    let gathered: Buffer[] = [];
    let size = 0;
    for (const piece of piecesOf(text)) {
      for await (const bytes of typeof piece === "string" ? encodedSlices(piece) : this.slices(piece)) {
        gathered.push(bytes);
        size += bytes.length;
        if (size < SLICE_BYTES) continue;
        yield Buffer.concat(gathered);
        await giveWay();
        gathered = [];
        size = 0;
      }
    }
    if (size > 0) yield Buffer.concat(gathered);
  }

  /** A text with no quoted span at once. A large one needs room in the budget. */
  async bytes(text: LongText): Promise<Buffer> {
    const bytes = Buffer.allocUnsafe(piecesOf(text).reduce((sum: number, piece) => sum + bytesIn(piece), 0));
    let at = 0;
    for await (const chunk of this.chunks(text)) at += chunk.copy(bytes, at);
    return bytes;
  }

  /** A small text at once. */
  async string(text: LongText): Promise<string> {
    if (typeof text === "string") return text;
    const chunks: Buffer[] = [];
    for await (const chunk of this.chunks(text)) chunks.push(chunk);
    return Buffer.concat(chunks).toString();
  }

  /** The pieces that hold the whole characters among the last `count` bytes of `pieces`. */
  async lastBytes(pieces: Piece[], count: number): Promise<Piece[]> {
    let first = pieces.length;
    let left = count;
    while (first > 0 && bytesIn(pieces[first - 1] as Piece) <= left) left -= bytesIn(pieces[--first] as Piece);
    const [cut, rest] = [pieces[first - 1], pieces.slice(first)];
    if (cut === undefined) return rest;
    const start = bytesIn(cut) - left;
    if (typeof cut === "string") {
      const end = Buffer.from(cut).subarray(start);
      return [end.toString("utf8", continuationsIn(end)), ...rest];
    }
    const skipped = continuationsIn(await this.bytes([{ ...cut, start: cut.start + start, bytes: Math.min(left, 3) }]));
    return [{ ...cut, start: cut.start + start + skipped, bytes: left - skipped }, ...rest];
  }

  private async *slices({ blobId, start: from, bytes, isQuoted }: Span): AsyncGenerator<Buffer> {
    const end = from + bytes;
    if (bytes === 0) return;
    for (let start = from - (from % SLICE_BYTES); start < end; start += SLICE_BYTES) {
      if (this.last?.blobId !== blobId || this.last.start !== start) {
        await giveWay();
        this.last = { blobId, start, bytes: await readSlice(this.session, blobId, start) };
      }
      const slice = this.last.bytes.subarray(Math.max(0, from - start), end - start);
      yield isQuoted ? escaped(slice) : slice;
    }
  }
}
