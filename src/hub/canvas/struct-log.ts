// The hub's copy of a canvas. A `Y.Doc` takes thirty times its bytes and does all its work in one go, and the hub needs
// no shape or text. So it keeps the structs as bytes, each after those that it depends on, with a small index.

import { countUpTo, type Ranges } from "./ranges.js";
import { KIND, MAX_DEPTH, readerOf } from "./struct-content.js";
import {
  emptied,
  HAS_KEY,
  type Id,
  KIND_BITS,
  kindOf,
  maxBytesOf,
  readStructs,
  type Struct,
  writeStruct,
} from "./structs.js";

/** A writer costs every peer about as much as this many items. */
export const ITEMS_PER_WRITER = 10;
const GROWTH = 1.25;

/** The columns of the index. `level` is twice the depth, plus one for an entry of a map. */
const COLUMN = { end: 0, writer: 1, parent: 2, level: 3 } as const;
const COLUMNS = 4;

/** One Yjs client that has written to the canvas. */
export interface Writer {
  client: number;
  number: number;
  /** The clock at which its next struct starts. */
  state: number;
  /** For each of its structs, the first clock and the position in the log. */
  clocks: number[];
  positions: number[];
  deleted: Ranges;
}

export class StructLog {
  readonly writers = new Map<number, Writer>();
  /** How many structs there are. */
  length = 0;
  /** How many deleted ranges the writers have. */
  ranges = 0;
  /** About how many bytes of deleted content are still here. */
  garbage = 0;
  readonly #writersByNumber: Writer[] = [];
  #data = new Uint8Array();
  #index = new Int32Array();

  /** About the size of the whole canvas as one update. */
  get bytes(): number {
    return this.#startOf(this.length) + 4 * this.ranges + 8 * this.writers.size;
  }

  get items(): number {
    return this.length + this.ranges + ITEMS_PER_WRITER * this.writers.size;
  }

  get memoryBytes(): number {
    return this.#data.length + this.#index.byteLength + 20 * (this.length + this.ranges) + 600 * this.writers.size;
  }

  stateOf(client: number): number {
    return this.writers.get(client)?.state ?? 0;
  }

  /** The position of the struct that holds `id`, which must be in the log. */
  find({ client, clock }: Id): number {
    const { clocks, positions } = this.writers.get(client) as Writer;
    return positions[countUpTo(clocks, clock) - 1] as number;
  }

  writerAt(position: number): Writer {
    return this.#writersByNumber[this.#cell(position, COLUMN.writer)] as Writer;
  }

  /** The clocks at which a struct starts and ends. */
  clocksAt(position: number): [start: number, end: number] {
    const { clocks, positions, state } = this.writerAt(position);
    const next = countUpTo(positions, position);
    return [clocks[next - 1] as number, clocks[next] ?? state];
  }

  kindAt(position: number): number {
    return (this.#data[this.#startOf(position)] as number) & KIND_BITS;
  }

  /** The position of the nested type that holds a struct, or a negative number for a root. */
  parentAt(position: number): number {
    return this.#cell(position, COLUMN.parent);
  }

  bytesAt(position: number): Uint8Array {
    return this.#data.subarray(this.#startOf(position), this.#startOf(position + 1));
  }

  structAt(position: number): Struct {
    const id = { client: this.writerAt(position).client, clock: this.clocksAt(position)[0] };
    return readStructs(readerOf(this.bytesAt(position), true), id, 1).next().value as Struct;
  }

  /** The first thing that a struct depends on and that is not in the log. */
  missingFor({ client, clock, place: { left, right, parent } }: Struct): Id | undefined {
    if (clock > this.stateOf(client)) return { client, clock: clock - 1 };
    for (const id of [left, right, parent])
      if (typeof id === "object" && id.clock >= this.stateOf(id.client)) return id;
    return undefined;
  }

  /** Adds its writer's next struct, for which nothing is missing. Unless `isTrusted`, it throws for a bad place. */
  add(given: Struct, isTrusted: boolean): void {
    const home = kindOf(given) === KIND.collected ? undefined : this.#homeOf(given, isTrusted);
    if (!isTrusted && home && kindOf(given) === KIND.type && home.level >> 1 >= MAX_DEPTH) {
      throw new Error(`shared types nest more than ${MAX_DEPTH} levels deep`);
    }
    const struct = home ? given : emptied(given, KIND.collected);
    const position = this.length++;
    const start = this.#startOf(position);
    const writer = this.writers.get(struct.client) ?? this.#addWriter(struct.client);
    writer.clocks.push(struct.clock);
    writer.positions.push(position);
    writer.state = struct.clock + struct.length;
    this.#makeRoom(start + maxBytesOf(struct));
    const row = [writeStruct(struct, this.#data, start), writer.number, home?.parent ?? -1, home?.level ?? 0];
    for (let column = 0; column < COLUMNS; column++) this.#index[position * COLUMNS + column] = row[column] as number;
  }

  /** Finds a struct's parent as Yjs does. It has none if that, or a neighbour, has been collected. */
  #homeOf({ info, place }: Struct, isTrusted: boolean): { parent: number; level: number } | undefined {
    const isEntry = info & HAS_KEY ? 1 : 0;
    if (typeof place.parent === "number") return { parent: place.parent, level: isEntry };
    if (place.parent) {
      const parent = this.find(place.parent);
      if (this.kindAt(parent) !== KIND.type) return undefined;
      const depth = (this.#cell(parent, COLUMN.level) >> 1) + 1;
      return { parent, level: 2 * depth + isEntry };
    }
    const left = this.find(place.left ?? (place.right as Id));
    const right = place.right ? this.find(place.right) : left;
    if (this.kindAt(left) === KIND.collected || this.kindAt(right) === KIND.collected) return undefined;
    const [parent, level] = [this.parentAt(left), this.#cell(left, COLUMN.level)];
    if (!isTrusted && (parent !== this.parentAt(right) || level !== this.#cell(right, COLUMN.level))) {
      throw new Error("an item's neighbours are in different shared types");
    }
    return { parent, level };
  }

  #addWriter(client: number): Writer {
    const writer = { client, number: this.writers.size, state: 0, clocks: [], positions: [], deleted: [] };
    this.writers.set(client, writer);
    this.#writersByNumber.push(writer);
    return writer;
  }

  #makeRoom(bytes: number): void {
    if (bytes > this.#data.length) {
      const data = new Uint8Array(Math.ceil(bytes * GROWTH));
      data.set(this.#data);
      this.#data = data;
    }
    if (this.length * COLUMNS > this.#index.length) {
      const index = new Int32Array(Math.ceil(this.length * GROWTH) * COLUMNS);
      index.set(this.#index);
      this.#index = index;
    }
  }

  #cell(position: number, column: number): number {
    return this.#index[position * COLUMNS + column] as number;
  }

  #startOf(position: number): number {
    return position === 0 ? 0 : this.#cell(position - 1, COLUMN.end);
  }
}
