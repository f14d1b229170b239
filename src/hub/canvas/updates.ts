// Yjs updates that come in, from peers or from the store: checking them, and adding what is new in them to a log.

import { readVarUint } from "lib0/decoding";
import { Refusal } from "../../protocol/errors.js";
import { giveWay, Steps } from "../../protocol/slices.js";
import { addRanges, appendRange, countUpTo, type Ranges, stretchAt } from "./ranges.js";
import { isGap, KIND, type Reader, readerOf } from "./struct-content.js";
import type { StructLog, Writer } from "./struct-log.js";
import { type Id, kindOf, readStructs, type Struct, splitStruct } from "./structs.js";

/** One client's structs in an update. */
interface Section extends Id {
  structs: number;
  start: number;
}

/** An update that is whole and makes sense by itself. */
export interface Update {
  bytes: Uint8Array;
  sections: Section[];
  deletionsStart: number;
}

function checkStruct({ client, clock, length, place: { left, right, parent } }: Struct): void {
  if (length < 1 || !Number.isSafeInteger(clock + length)) throw new Error("a length is out of range");
  for (const id of [left, right, parent]) {
    if (typeof id === "object" && id.client === client && id.clock >= clock) {
      throw new Error("an item refers to one that comes after it");
    }
  }
}

/** Reads an update to its last byte. It is checked unless it comes from the store, and so has no `maxWriters`. */
export async function readUpdate(bytes: Uint8Array, steps: Steps, maxWriters?: number): Promise<Update> {
  const reader = readerOf(bytes, maxWriters === undefined);
  const readWriters = (): number => {
    const count = readVarUint(reader);
    if (count > (maxWriters ?? count)) throw new Refusal("too_large", `a canvas may have ${maxWriters} writers`);
    return count;
  };
  const sections: Section[] = [];
  for (let left = readWriters(); left > 0; left--) {
    const [structs, client, clock] = [readVarUint(reader), readVarUint(reader), readVarUint(reader)];
    const section = { structs, client, clock, start: reader.pos };
    if (!Number.isSafeInteger(client)) throw new Error("a client's id is out of range");
    sections.push(section);
    for (const struct of readStructs(reader, section, structs)) {
      checkStruct(struct);
      if (steps.add(struct.body.length)) await giveWay();
    }
    if (steps.add()) await giveWay();
  }
  const deletionsStart = reader.pos;
  for (let left = readWriters(); left > 0; left--) {
    readVarUint(reader);
    for (let ranges = readVarUint(reader), last = 0; ranges > 0; ranges--) {
      const [clock, length] = [readVarUint(reader), readVarUint(reader)];
      if (length < 1 || clock < last) throw new Error("a deleted range is empty or out of order");
      last = clock;
      if (steps.add()) await giveWay();
    }
  }
  return { bytes, sections, deletionsStart };
}

/** How far the structs of one section have been taken. */
interface Cursor {
  rest: Generator<Struct, undefined>;
  next?: Struct;
  /** Whether its next struct waits for another section. */
  isWaiting: boolean;
}

/** Updates that wait for each other get this many tries. */
const MAX_PASSES = 8;

/** Adds updates to a log, and remembers what was new. */
export class Change {
  /** The position of the first new struct. */
  readonly start: number;
  readonly deleted = new Map<Writer, Ranges>();
  readonly #steps = new Steps();

  /** `checkGrowth` runs now and then, and throws to stop. After any throw, the log is of no more use. */
  constructor(
    readonly log: StructLog,
    private readonly isTrusted: boolean,
    private readonly checkGrowth: () => void,
  ) {
    this.start = log.length;
  }

  get isEmpty(): boolean {
    return this.log.length === this.start && this.deleted.size === 0;
  }

  /** Answers the updates that depend on others which the log lacks. Only their applicable parts are in it. */
  async apply(updates: Update[]): Promise<Update[]> {
    let waiting = updates;
    for (let pass = 0; pass < MAX_PASSES && waiting.length > 0; pass++) {
      const { length } = this.log;
      const early: Update[] = [];
      for (const update of waiting) {
        const hasAllStructs = await this.#addStructs(update);
        if (!(await this.#addDeletions(update)) || !hasAllStructs) early.push(update);
      }
      waiting = early.sort((a, b) => (a.sections[0]?.clock ?? 0) - (b.sections[0]?.clock ?? 0));
      if (this.log.length === length) break;
    }
    this.checkGrowth();
    return waiting;
  }

  #pause(): Promise<void> | undefined {
    this.checkGrowth();
    return giveWay();
  }

  /** Takes each client's structs in order, and turns to another client's for as long as one depends on those. */
  async #addStructs({ bytes, sections }: Update): Promise<boolean> {
    const { log } = this;
    const cursors = new Map<number, Cursor>();
    for (const section of sections) {
      const rest = readStructs(readerOf(bytes, true, section.start), section, section.structs);
      cursors.set(section.client, { rest, isWaiting: false });
      if (this.#steps.add()) await this.#pause();
    }
    let isWhole = true;
    const goals = sections.map(({ client }) => ({ client, clock: Infinity }));
    for (let goal = goals.at(-1); goal; goal = goals.at(-1)) {
      const cursor = cursors.get(goal.client);
      const state = log.stateOf(goal.client);
      const struct = cursor && state <= goal.clock ? (cursor.next ?? cursor.rest.next().value) : undefined;
      if (this.#steps.add(struct?.body.length)) await this.#pause();
      if (!cursor || !struct) {
        if (state <= goal.clock) cursors.delete(goal.client);
        goals.pop();
        continue;
      }
      const isKnown = kindOf(struct) === KIND.skip || struct.clock + struct.length <= state;
      const missing = isKnown ? undefined : log.missingFor(struct);
      cursor.next = missing && struct;
      cursor.isWaiting = missing !== undefined;
      if (missing && cursors.get(missing.client)?.isWaiting === false) goals.push(missing);
      else if (missing) {
        isWhole = false;
        cursors.delete(goal.client);
      } else if (!isKnown) {
        log.add(struct.clock < state ? splitStruct(struct, state - struct.clock)[1] : struct, this.isTrusted);
      }
    }
    return isWhole;
  }

  async #addDeletions({ bytes, deletionsStart }: Update): Promise<boolean> {
    const reader = readerOf(bytes, true, deletionsStart);
    let isWhole = true;
    for (let left = readVarUint(reader); left > 0; left--) {
      if (!(await this.#addRanges(reader, this.log.writers.get(readVarUint(reader))))) isWhole = false;
    }
    return isWhole;
  }

  async #addRanges(reader: Reader, writer: Writer | undefined): Promise<boolean> {
    const fresh: Ranges = [];
    let reached = 0;
    for (let left = readVarUint(reader); left > 0; left--) {
      const start = readVarUint(reader);
      const end = start + readVarUint(reader);
      for (let clock = Math.max(start, reached); writer && clock < Math.min(end, writer.state); ) {
        const stretch = stretchAt(writer.deleted, clock);
        const stop = Math.min(stretch.end, end, writer.state);
        if (!stretch.isInside) {
          appendRange(fresh, clock, stop);
          this.log.ranges++;
          await this.#countGarbage(writer, clock, stop);
        }
        clock = stop;
        if (this.#steps.add()) await this.#pause();
      }
      reached = Math.max(reached, end);
      if (this.#steps.add()) await this.#pause();
    }
    if (writer && fresh.length > 0) {
      addRanges(writer.deleted, fresh);
      if (this.deleted.has(writer)) addRanges(this.deleted.get(writer) as Ranges, fresh);
      else this.deleted.set(writer, fresh);
    }
    if (this.#steps.add(writer?.deleted.length)) await this.#pause();
    return reached <= (writer?.state ?? 0);
  }

  async #countGarbage({ clocks, positions, state }: Writer, start: number, end: number): Promise<void> {
    for (let at = countUpTo(clocks, start) - 1; (clocks[at] ?? end) < end; at++) {
      const [position, from, to] = [positions[at] as number, clocks[at] as number, clocks[at + 1] ?? state];
      const part = (Math.min(to, end) - Math.max(from, start)) / (to - from);
      if (!isGap(this.log.kindAt(position))) this.log.garbage += part * this.log.bytesAt(position).length;
      if (this.#steps.add()) await giveWay();
    }
  }
}
