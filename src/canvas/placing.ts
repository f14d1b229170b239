// Finds free room for a new shape, at a cost that does not grow with the number of shapes already placed.

import type { Doc } from "yjs";
import { canvasMaps, FRAME_RANGES, readCanvas, SHAPE_DEFAULTS, type ShapeFrame, type ShapeKind } from "./shapes.js";

type Size = Pick<ShapeFrame, "width" | "height">;

const GAP = 24;
/** Leaves room for a labelled arrow between a shape and the one placed near it. */
const ARROW_GAP = 120;
/** Where the columns start that shapes fill when nothing says where they belong. */
const COLUMNS = [0, 344, 688];
const CELL = 512;

const LINE_HEIGHT = 22;
const CHARACTER_WIDTH = 8;
const PADDING = 32;
const TALLEST_FITTED = 640;

/** A height at which `text` is likely to fit. No font is at hand, so it is an estimate; longer text scrolls. */
export function fittedHeight(kind: ShapeKind, text: string, width: number): number {
  const perLine = Math.max(1, (width - PADDING) / CHARACTER_WIDTH);
  const lines = text.split("\n").reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / perLine)), 0);
  return Math.max(SHAPE_DEFAULTS[kind].height, Math.min(TALLEST_FITTED, lines * LINE_HEIGHT + PADDING));
}

function* cellsOf({ x, y, width, height }: ShapeFrame): Generator<string> {
  for (let column = Math.floor(x / CELL); column * CELL <= x + width + GAP; column++) {
    for (let row = Math.floor(y / CELL); row * CELL <= y + height + GAP; row++) yield `${column},${row}`;
  }
}

function crowds(a: ShapeFrame, b: ShapeFrame): boolean {
  return (
    a.x < b.x + b.width + GAP && b.x < a.x + a.width + GAP && a.y < b.y + b.height + GAP && b.y < a.y + a.height + GAP
  );
}

/** The room that shapes take up, filed in a grid. */
class Floor {
  readonly #cells = new Map<string, ShapeFrame[]>();
  /** How far down each search got, so that the next from the same start goes on from there. */
  readonly #reached = new Map<string, number>();

  occupy(frame: ShapeFrame): void {
    for (const cell of cellsOf(frame)) {
      const frames = this.#cells.get(cell);
      if (frames) frames.push(frame);
      else this.#cells.set(cell, [frame]);
    }
  }

  /** The first free frame at or below a point. */
  below(x: number, y: number, size: Size): ShapeFrame {
    const start = `${x},${y}`;
    const frame = { x, y: this.#reached.get(start) ?? y, ...size };
    for (let other = this.#inTheWay(frame); other; other = this.#inTheWay(frame)) {
      frame.y = Math.ceil(other.y + other.height + GAP);
    }
    this.#reached.set(start, frame.y);
    return frame;
  }

  #inTheWay(frame: ShapeFrame): ShapeFrame | undefined {
    for (const cell of cellsOf(frame)) {
      const other = this.#cells.get(cell)?.find((taken) => crowds(taken, frame));
      if (other) return other;
    }
    return undefined;
  }
}

/** The floor is kept from one added shape to the next, and dropped at any other change to their places. */
interface Kept {
  floor?: Floor;
  changes: number;
}

const floors = new WeakMap<Doc, Kept>();

/** Whether a change to this field of a shape can change the room that it takes up. */
export const affectsRoom = (field: string): boolean => field !== "text" && field !== "color";

/** For a change within a transaction, which observers hear of only at its end. */
export function forgetFloor(doc: Doc): void {
  const kept = floors.get(doc);
  if (!kept) return;
  kept.floor = undefined;
  kept.changes++;
}

function keptFor(doc: Doc): Kept {
  const known = floors.get(doc);
  if (known) return known;
  const kept = { changes: 0 };
  floors.set(doc, kept);
  const { shapes } = canvasMaps(doc);
  shapes.observeDeep((events) => {
    if (events.some((event) => event.target === shapes || [...event.keys.keys()].some(affectsRoom))) forgetFloor(doc);
  });
  return kept;
}

/** Runs `write`, which adds a shape at `frame`, and keeps what is known of the free room. */
export function occupy(doc: Doc, frame: ShapeFrame, write: () => void): void {
  const kept = keptFor(doc);
  const { floor } = kept;
  floor?.occupy(frame);
  const before = kept.changes;
  write();
  // More than one change means that an observer answered with a write of its own.
  if (kept.changes <= before + 1) kept.floor = floor;
}

/** A frame that overlaps no shape: right of a frame, at or below a point, or else in the shortest column. */
export function freeFrame(doc: Doc, size: Size, near?: ShapeFrame | Pick<ShapeFrame, "x" | "y">): ShapeFrame {
  const kept = keptFor(doc);
  if (!kept.floor) {
    kept.floor = new Floor();
    for (const shape of readCanvas(doc).shapes) kept.floor.occupy(shape);
  }
  const { floor } = kept;
  if (near) {
    const frame = floor.below("width" in near ? near.x + near.width + ARROW_GAP : near.x, near.y, size);
    if (frame.x <= FRAME_RANGES.x[1] && frame.y <= FRAME_RANGES.y[1]) return frame;
  }
  return COLUMNS.map((x) => floor.below(x, 0, size)).reduce((best, frame) => (frame.y < best.y ? frame : best));
}
