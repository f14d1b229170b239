// What a Yjs struct holds, in version 1 of the update format. Values are checked and skipped, and never built.

import { isUtf8 } from "node:buffer";
import { type Decoder, readVarInt, readVarUint } from "lib0/decoding";
import { Refusal } from "../../protocol/errors.js";
import { parseJson } from "../http/json-input.js";

/** The low five bits of a struct's first byte. */
export const KIND = {
  collected: 0,
  deleted: 1,
  json: 2,
  binary: 3,
  string: 4,
  embed: 5,
  format: 6,
  type: 7,
  any: 8,
  doc: 9,
  skip: 10,
} as const;

/** Yjs reads values and deletes types by recursion, so nesting without end would make a canvas that no peer can open. */
export const MAX_DEPTH = 256;
/** One value is read in one go. */
const MAX_VALUES = 1_000_000;
const MAX_JSON_VALUES = 100_000;
const MAX_JSON_BYTES = 8 * 1024 * 1024;
/** A longer run of text or values is cut into structs of about this size, which changes nothing for Yjs. */
export const RUN_BYTES = 16 * 1024;

const ANY = { bytes: 116, array: 117, object: 118, string: 119, integer: 125 } as const;
/** The bytes that follow each of the other tags. */
const FIXED_BYTES: Record<number, number> = { 120: 0, 121: 0, 122: 8, 123: 8, 124: 4, 126: 0, 127: 0 };
const LAST_TYPE = 6;
/** An XML element and an XML hook. */
const NAMED_TYPES = [3, 5];

/** A decoder that checks what it reads, unless that has been checked before. */
export interface Reader extends Decoder {
  isTrusted: boolean;
}

export const readerOf = (arr: Uint8Array, isTrusted: boolean, pos = 0): Reader => ({ arr, pos, isTrusted }) as Reader;

function skip(reader: Reader, bytes: number): void {
  reader.pos += bytes;
  if (reader.pos > reader.arr.length) throw new Error("it ends too early");
}

/** Answers where the text starts. */
export function skipText(reader: Reader, bytes = readVarUint(reader)): number {
  const { arr, pos: start } = reader;
  skip(reader, bytes);
  if (reader.isTrusted) return start;
  // A loop is faster than the native check for the short ASCII that most keys are.
  let at = start;
  while (bytes < 64 && at < reader.pos && (arr[at] as number) < 0x80) at++;
  if (at < reader.pos && !isUtf8(arr.subarray(at, reader.pos))) throw new Error("a text is not UTF-8");
  return start;
}

function skipJson(reader: Reader, mayBeUndefined = false): void {
  const start = skipText(reader);
  if (reader.isTrusted) return;
  if (reader.pos - start > MAX_JSON_BYTES) {
    throw new Refusal("too_large", `an embed or a format on a canvas may have ${MAX_JSON_BYTES} bytes`);
  }
  const text = Buffer.from(reader.arr.subarray(start, reader.pos)).toString();
  if (!mayBeUndefined || text !== "undefined") parseJson(text, MAX_DEPTH, "a value on a canvas", MAX_JSON_VALUES);
}

/** Answers how many values have been seen, from `seen` on. */
function skipAny(reader: Reader, depth = 0, seen = 0): number {
  if (!reader.isTrusted) {
    if (depth > MAX_DEPTH) throw new Error(`a value nests more than ${MAX_DEPTH} levels deep`);
    if (seen > MAX_VALUES) throw new Refusal("too_large", `one value on a canvas may hold ${MAX_VALUES} others`);
  }
  const tag = reader.arr[reader.pos++] ?? 0;
  let count = seen + 1;
  if (tag === ANY.string) skipText(reader);
  else if (tag === ANY.integer) readVarInt(reader);
  else if (tag === ANY.bytes) skip(reader, readVarUint(reader));
  else if (tag === ANY.array || tag === ANY.object) {
    for (let left = readVarUint(reader); left > 0; left--) {
      if (tag === ANY.object) skipText(reader);
      count = skipAny(reader, depth + 1, count);
    }
  } else if (FIXED_BYTES[tag] === undefined) throw new Error("the type of a value is unknown");
  else skip(reader, FIXED_BYTES[tag]);
  return count;
}

/** Whether the content is only a length. */
export const isGap = (kind: number): boolean => kind <= KIND.deleted || kind === KIND.skip;

/** Whether the content is a count and then that many bytes of text or values. */
export const isRun = (kind: number): boolean => kind === KIND.string || kind === KIND.any || kind === KIND.json;

/** Skips content that is neither a gap nor a run. It takes one tick of its client's clock. */
export function skipSingle(reader: Reader, kind: number): void {
  if (kind === KIND.binary) skip(reader, readVarUint(reader));
  else if (kind === KIND.embed) skipJson(reader);
  else if (kind === KIND.format) {
    skipText(reader);
    skipJson(reader);
  } else if (kind === KIND.type) {
    const type = readVarUint(reader);
    if (type > LAST_TYPE) throw new Error("a shared type is unknown");
    if (NAMED_TYPES.includes(type)) skipText(reader);
  } else if (kind === KIND.doc) {
    skipText(reader);
    if (reader.arr[reader.pos] !== ANY.object) throw new Error("a subdocument lacks its options");
    skipAny(reader);
  } else throw new Error("the kind of an item is unknown");
}

/**
 * Skips the start of a run of `count`, until it has `RUN_BYTES` or `maxLength` ticks. Answers the part of `count` and
 * the ticks that it took. A text has a tick for each UTF-16 unit, so its last character may pass `maxLength` by one.
 */
export function skipRun(
  reader: Reader,
  kind: number,
  count: number,
  maxLength = Infinity,
): { count: number; length: number } {
  const { arr, pos: start } = reader;
  let length = 0;
  if (kind !== KIND.string) {
    for (; length < Math.min(count, maxLength) && reader.pos - start < RUN_BYTES; length++) {
      if (kind === KIND.json) skipJson(reader, true);
      else skipAny(reader);
    }
    return { count: length, length };
  }
  let bytes = 0;
  while (bytes < count && bytes < RUN_BYTES && length < maxLength) {
    const lead = arr[start + bytes] ?? 0;
    bytes += lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    length += lead < 0xf0 ? 1 : 2;
  }
  skipText(reader, Math.min(bytes, count));
  return { count: bytes, length };
}
