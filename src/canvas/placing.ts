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
/** A label wraps at this width and is cut after so many lines. */
const LABEL = { width: 164, lines: 4, padding: 16 };
/** Chinese, Japanese and Korean characters are twice as wide as others. */
const WIDE = /[\u2e80-\ud7a3\uff00-\uff60]/g;

const textWidth = (text: string): number => (text.length + (text.match(WIDE)?.length ?? 0)) * CHARACTER_WIDTH;

const lineCount = (text: string, width: number): number =>
  text.split("\n").reduce((sum, line) => sum + Math.max(1, Math.ceil(textWidth(line) / width)), 0);

/** A height at which `text` is likely to fit. No font is at hand, so it is an estimate; longer text scrolls. */
export function fittedHeight(kind: ShapeKind, text: string, width: number): number {
  const lines = lineCount(text, width - PADDING);
  return Math.max(SHAPE_DEFAULTS[kind].height, Math.min(TALLEST_FITTED, lines * LINE_HEIGHT + PADDING));
}

/** The size that an arrow's label is likely to have. */
export function labelSize(label: string): Size {
  const lines = Math.min(LABEL.lines, lineCount(label, LABEL.width));
  return { width: Math.min(LABEL.width, textWidth(label)) + LABEL.padding, height: lines * LINE_HEIGHT + 2 };
}

function* cellsOf({ x, y, width, height }: ShapeFrame): Generator<string> {
  for (let column = Math.floor(x / CELL); column * CELL <= x + width + GAP; column++) {
    for (let row = Math.floor(y / CELL); row * CELL <= y + height + GAP; row++) yield `${column},${row}`;
  }
}

function isTooClose(a: ShapeFrame, b: ShapeFrame): boolean {
  return (
    a.x < b.x + b.width + GAP && b.x < a.x + a.width + GAP && a.y < b.y + b.height + GAP && b.y < a.y + a.height + GAP
  );
}

/** Finds space between frames, which it files in a grid. */
export class FreeSpace {
  readonly #cells = new Map<string, ShapeFrame[]>();
  /** How far down each search got, so that the next from the same start goes on from there. */
  readonly #reached = new Map<string, number>();

  constructor(frames: readonly ShapeFrame[]) {
    for (const frame of frames) this.occupy(frame);
  }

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
      const other = this.#cells.get(cell)?.find((taken) => isTooClose(taken, frame));
      if (other) return other;
    }
    return undefined;
  }
}

/** The free space is remembered from one added shape to the next, and forgotten at any other change of a frame. */
interface SpaceCache {
  space?: FreeSpace;
  changes: number;
}

const caches = new WeakMap<Doc, SpaceCache>();

/** Whether a change to this field of a shape can change its frame. */
export const affectsFrame = (field: string): boolean => field === "kind" || field in FRAME_RANGES;

/** Observers hear of a change only when its transaction ends, so an edit that moves or removes a shape calls this. */
export function forgetFreeSpace(doc: Doc): void {
  const cache = caches.get(doc);
  if (!cache) return;
  cache.space = undefined;
  cache.changes++;
}

function cacheOf(doc: Doc): SpaceCache {
  const known = caches.get(doc);
  if (known) return known;
  const cache = { changes: 0 };
  caches.set(doc, cache);
  const { shapes } = canvasMaps(doc);
  shapes.observeDeep((events) => {
    const isMoved = events.some(
      (event) =>
        event.target === shapes || (event.target.parent === shapes && [...event.keys.keys()].some(affectsFrame)),
    );
    if (isMoved) forgetFreeSpace(doc);
  });
  return cache;
}

/** Runs `write`, which adds a shape at `frame`, without forgetting the free space. */
export function occupy(doc: Doc, frame: ShapeFrame, write: () => void): void {
  const cache = cacheOf(doc);
  const { space } = cache;
  space?.occupy(frame);
  const before = cache.changes;
  write();
  // More than one change means that an observer answered with a write of its own.
  if (cache.changes <= before + 1) cache.space = space;
}

/** A frame that overlaps no shape: right of a frame, at or below a point, or else in the shortest column. */
export function freeFrame(doc: Doc, size: Size, near?: ShapeFrame | Pick<ShapeFrame, "x" | "y">): ShapeFrame {
  const cache = cacheOf(doc);
  cache.space ??= new FreeSpace(readCanvas(doc).shapes);
  const { space } = cache;
  if (near) {
    const frame = space.below("width" in near ? near.x + near.width + ARROW_GAP : near.x, near.y, size);
    if (frame.x <= FRAME_RANGES.x[1] && frame.y <= FRAME_RANGES.y[1]) return frame;
  }
  return COLUMNS.map((x) => space.below(x, 0, size)).reduce((best, frame) => (frame.y < best.y ? frame : best));
}
