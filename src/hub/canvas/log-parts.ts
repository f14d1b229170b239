// Yjs updates that go out, to peers or to the store. Each is small, and depends only on those before it.

import { readVarUint } from "lib0/decoding";
import * as encoding from "lib0/encoding";
import { giveWay, Steps } from "../../protocol/slices.js";
import { appendRange, type Ranges } from "./ranges.js";
import { readerOf } from "./struct-content.js";
import type { StructLog, Writer } from "./struct-log.js";

/** A part ends with the struct that takes it past this size. */
const PART_BYTES = 32 * 1024;
/** It also ends when this many structs have been looked at, which the peer may all have. */
const PART_STRUCTS = 8192;
const PART_RANGES = 4096;

/** For each client, the clock up to which a peer has its structs. */
export type StateVector = Map<number, number>;

/** Updates in order. The last one is the generator's result. */
export type Parts = Generator<Uint8Array, Uint8Array>;

class Part {
  readonly structs = new Map<Writer, { clock: number; bytes: Uint8Array[] }>();
  readonly deleted = new Map<Writer, Ranges>();

  encode(): Uint8Array {
    return encoding.encode((encoder) => {
      const write = (...numbers: number[]): void => {
        for (const number of numbers) encoding.writeVarUint(encoder, number);
      };
      write(this.structs.size);
      for (const [{ client }, { clock, bytes }] of this.structs) {
        write(bytes.length, client, clock);
        for (const struct of bytes) encoding.writeUint8Array(encoder, struct);
      }
      write(this.deleted.size);
      for (const [{ client }, ranges] of this.deleted) {
        write(client, ranges.length / 2);
        for (const [at, bound] of ranges.entries()) write(at % 2 ? bound - (ranges[at - 1] as number) : bound);
      }
    });
  }
}

/** The structs from position `start` on that `known` lacks, and then the deletions. `known` grows as parts are made. */
export function* partsOf(
  log: StructLog,
  start: number,
  deletions: Iterable<[Writer, Ranges]>,
  known: StateVector = new Map(),
): Parts {
  let part = new Part();
  let [size, structs, ranges] = [0, 0, 0];
  const cut = (): Uint8Array => {
    const update = part.encode();
    part = new Part();
    size = structs = ranges = 0;
    return update;
  };
  for (let position = start, { length } = log; position < length; position++, structs++) {
    if (size > PART_BYTES || structs > PART_STRUCTS) yield cut();
    const writer = log.writerAt(position);
    const [clock, end] = log.clocksAt(position);
    if (end <= (known.get(writer.client) ?? 0)) continue;
    known.set(writer.client, end);
    const bytes = log.bytesAt(position);
    const section = part.structs.get(writer) ?? { clock, bytes: [] };
    part.structs.set(writer, section);
    section.bytes.push(bytes);
    size += bytes.length;
  }
  for (const [writer, deleted] of deletions) {
    for (let at = 0; at < deleted.length; at += 2, ranges++) {
      if (ranges > PART_RANGES) yield cut();
      if (!part.deleted.has(writer)) part.deleted.set(writer, []);
      appendRange(part.deleted.get(writer) as Ranges, deleted[at] as number, deleted[at + 1] as number);
    }
  }
  return cut();
}

function* deletionsOf(log: StructLog): Generator<[Writer, Ranges]> {
  for (const writer of log.writers.values()) yield [writer, writer.deleted];
}

/** All that a peer lacks. */
export function missingParts(log: StructLog, known: StateVector = new Map()): Parts {
  let start = log.length;
  for (const { client, state } of log.writers.values()) {
    const clock = known.get(client) ?? 0;
    if (clock < state) start = Math.min(start, log.find({ client, clock }));
  }
  return partsOf(log, start, deletionsOf(log), known);
}

export async function allOf(parts: Parts): Promise<Uint8Array[]> {
  const all: Uint8Array[] = [];
  for (;;) {
    const { value, done } = parts.next();
    all.push(value);
    if (done) return all;
    await giveWay();
  }
}

export function encodeStateVector({ writers }: StructLog): Uint8Array {
  return encoding.encode((encoder) => {
    encoding.writeVarUint(encoder, writers.size);
    for (const { client, state } of writers.values()) {
      encoding.writeVarUint(encoder, client);
      encoding.writeVarUint(encoder, state);
    }
  });
}

/** Leaves out the clients that have not written to `log`. Throws if the bytes end too early. */
export async function readStateVector(bytes: Uint8Array, log: StructLog): Promise<StateVector> {
  const reader = readerOf(bytes, false);
  const steps = new Steps();
  const known: StateVector = new Map();
  for (let left = readVarUint(reader); left > 0; left--) {
    const [client, clock] = [readVarUint(reader), readVarUint(reader)];
    if (log.writers.has(client)) known.set(client, clock);
    if (steps.add()) await giveWay();
  }
  return known;
}
