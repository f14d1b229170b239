// The structs of which a Yjs update consists: reading, cutting and joining them. They stay bytes throughout.

import { readVarUint } from "lib0/decoding";
import * as encoding from "lib0/encoding";
import {
  isGap,
  isRun,
  KIND,
  type Reader,
  RUN_BYTES,
  readerOf,
  skipRun,
  skipSingle,
  skipText,
} from "./struct-content.js";

export const KIND_BITS = 0x1f;
export const HAS_KEY = 0x20;
const HAS_RIGHT = 0x40;
const HAS_LEFT = 0x80;
const NOTHING = new Uint8Array();
const REPLACEMENT = Buffer.from("\ufffd");
/** A root is known by a hash of this much of its name. */
const HASHED_BYTES = 256;

export interface Id {
  client: number;
  clock: number;
}

/** Where a struct was inserted: between two neighbours or, if it had none, into a parent. */
interface Place {
  left?: Id;
  right?: Id;
  /** A nested type, or a negative number that stands for a root. */
  parent?: Id | number;
  /** The bytes that say all this. */
  bytes: Uint8Array;
}

export interface Struct extends Id {
  /** The first byte: the kind, and which parts of a place follow. */
  info: number;
  place: Place;
  /** Ticks of its client's clock. */
  length: number;
  /** The number with which a gap or a run starts. */
  count: number;
  body: Uint8Array;
}

const NOWHERE: Place = { bytes: NOTHING };

export const kindOf = (struct: Struct): number => struct.info & KIND_BITS;

const readId = (reader: Reader): Id => ({ client: readVarUint(reader), clock: readVarUint(reader) });

function readRoot(reader: Reader): number {
  const start = skipText(reader);
  const name = reader.arr.subarray(start, Math.min(reader.pos, start + HASHED_BYTES));
  return name.reduce((hash, byte) => Math.imul(hash, 31) + byte, 0) | (1 << 31);
}

function readPlace(reader: Reader, info: number): Place {
  const start = reader.pos;
  const left = info & HAS_LEFT ? readId(reader) : undefined;
  const right = info & HAS_RIGHT ? readId(reader) : undefined;
  const parent = left || right ? undefined : readVarUint(reader) === 1 ? readRoot(reader) : readId(reader);
  if (parent !== undefined && info & HAS_KEY) skipText(reader);
  return { left, right, parent, bytes: reader.arr.subarray(start, reader.pos) };
}

/** The start of the struct that goes on where `before` ends, as Yjs makes it when it splits an item. */
function after(before: Struct): Struct {
  const { client, info, place } = before;
  const clock = before.clock + before.length;
  if (kindOf(before) === KIND.collected) return { ...before, clock };
  const left = { client, clock: clock - 1 };
  const bytes = encoding.encode((encoder) => {
    for (const id of place.right ? [left, place.right] : [left]) {
      encoding.writeVarUint(encoder, id.client);
      encoding.writeVarUint(encoder, id.clock);
    }
  });
  return { ...before, clock, info: info | HAS_LEFT, place: { left, right: place.right, bytes } };
}

/** Reads `structs` structs of one client. A long run comes as several. */
export function* readStructs(reader: Reader, { client, clock }: Id, structs: number): Generator<Struct, undefined> {
  for (let index = 0; index < structs; index++) {
    const info = reader.arr[reader.pos++] ?? KIND_BITS;
    const kind = info & KIND_BITS;
    const place = kind === KIND.collected || kind === KIND.skip ? NOWHERE : readPlace(reader, info);
    let left = isGap(kind) || isRun(kind) ? readVarUint(reader) : 0;
    let struct: Struct = { client, clock, info, place, length: left, count: left, body: NOTHING };
    for (;;) {
      const start = reader.pos;
      if (isRun(kind)) Object.assign(struct, skipRun(reader, kind, left));
      else if (!isGap(kind)) {
        skipSingle(reader, kind);
        struct.length = 1;
      }
      struct.body = reader.arr.subarray(start, reader.pos);
      clock += struct.length;
      left -= struct.count;
      yield struct;
      if (left <= 0) break;
      struct = after(struct);
    }
  }
}

/** Cuts a struct after `length` ticks. */
export function splitStruct(struct: Struct, length: number): [Struct, Struct] {
  const kind = kindOf(struct);
  const first = { ...struct, length, count: length };
  const second = { ...after(first), length: struct.length - length, count: struct.length - length };
  if (isGap(kind)) return [first, second];
  const reader = readerOf(struct.body, true);
  const taken = skipRun(reader, kind, struct.count, length);
  first.body = struct.body.subarray(0, reader.pos);
  second.body = struct.body.subarray(reader.pos);
  if (taken.length > length) {
    // Like Yjs, replace both halves of a surrogate pair.
    first.body = Buffer.concat([first.body.subarray(0, -4), REPLACEMENT]);
    second.body = Buffer.concat([REPLACEMENT, second.body]);
  }
  if (kind === KIND.string) for (const half of [first, second]) half.count = half.body.length;
  return [first, second];
}

/** A deleted struct keeps its place, which others may refer to. One whose parent is gone needs none. */
export function emptied(struct: Struct, kind: typeof KIND.deleted | typeof KIND.collected): Struct {
  const gap = { ...struct, count: struct.length, body: NOTHING };
  return kind === KIND.deleted
    ? { ...gap, info: (struct.info & ~KIND_BITS) | kind }
    : { ...gap, info: kind, place: NOWHERE };
}

const isSame = (a: Id | undefined, b: Id | undefined): boolean => a?.client === b?.client && a?.clock === b?.clock;

/** The struct that `splitStruct` would cut into these two, if there is one and it is not too long. */
export function joinStructs(first: Struct, second: Struct): Struct | undefined {
  const kind = kindOf(first);
  const { client, clock } = second;
  if (kind !== kindOf(second) || client !== first.client || clock !== first.clock + first.length) return undefined;
  if (!(isGap(kind) || isRun(kind)) || first.body.length + second.body.length > RUN_BYTES) return undefined;
  const follows =
    isSame(second.place.left, { client, clock: clock - 1 }) && isSame(first.place.right, second.place.right);
  if (kind !== KIND.collected && !follows) return undefined;
  const body = isGap(kind) ? NOTHING : Buffer.concat([first.body, second.body]);
  return { ...first, length: first.length + second.length, count: first.count + second.count, body };
}

/** The most bytes that `writeStruct` writes. */
export const maxBytesOf = ({ place, body }: Struct): number => 9 + place.bytes.length + body.length;

/** Writes a struct at `start`, and answers where it ends. */
export function writeStruct(struct: Struct, target: Uint8Array, start: number): number {
  const kind = kindOf(struct);
  target[start] = struct.info;
  target.set(struct.place.bytes, start + 1);
  let at = start + 1 + struct.place.bytes.length;
  if (isGap(kind) || isRun(kind)) {
    let { count } = struct;
    for (; count > 0x7f; count = Math.floor(count / 0x80)) target[at++] = 0x80 | (count % 0x80);
    target[at++] = count;
  }
  target.set(struct.body, at);
  return at + struct.body.length;
}
