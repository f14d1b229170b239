// What a canvas holds, and how it is read from a Y.Doc. Any peer can write anything there, so reading trusts nothing.

import type { Doc, Map as YMap } from "yjs";
import { readText } from "./shared-text.js";

/** A `note` is plain text, a `card` is Markdown, and a `box` is a labelled part of a diagram. */
export const SHAPE_KINDS = ["note", "card", "box"] as const;

/** What sort of shape it is. */
export type ShapeKind = (typeof SHAPE_KINDS)[number];

/** The colours of shapes. Each app picks the shades that suit its theme. */
export const SHAPE_COLORS = ["gray", "yellow", "green", "blue", "purple", "pink"] as const;

/** A shape's colour. */
export type ShapeColor = (typeof SHAPE_COLORS)[number];

/** A rectangle in canvas pixels. `x` and `y` are its top left corner, and `y` grows downwards. */
export interface ShapeFrame {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** A note, a card or a box. */
export interface CanvasShape extends ShapeFrame {
  id: string;
  kind: ShapeKind;
  text: string;
  color: ShapeColor;
}

/** An arrow between two shapes, named by their ids. */
export interface CanvasArrow {
  id: string;
  from: string;
  to: string;
  label: string;
}

/** Everything on a canvas, each list ordered by id so that all peers agree. */
export interface CanvasContent {
  shapes: CanvasShape[];
  arrows: CanvasArrow[];
}

/** The least and the greatest value of each field of a frame. */
export const FRAME_RANGES: Record<keyof ShapeFrame, readonly [number, number]> = {
  x: [-1e9, 1e9],
  y: [-1e9, 1e9],
  width: [40, 4000],
  height: [40, 4000],
};

/** What a shape of each kind has unless it says otherwise. */
export const SHAPE_DEFAULTS: Record<ShapeKind, Pick<CanvasShape, "width" | "height" | "color">> = {
  note: { width: 200, height: 120, color: "yellow" },
  card: { width: 320, height: 200, color: "gray" },
  box: { width: 200, height: 56, color: "blue" },
};

/** The two root maps of a canvas. Each maps an id to a `Y.Map` of fields. */
export function canvasMaps(doc: Doc): { shapes: YMap<unknown>; arrows: YMap<unknown> } {
  return { shapes: doc.getMap("shapes"), arrows: doc.getMap("arrows") };
}

/** The class of `map`. Taken from the document, it is of the caller's copy of Yjs, and none is loaded here. */
export function mapClassOf(map: YMap<unknown>): typeof YMap<unknown> {
  return map.constructor as typeof YMap<unknown>;
}

/** The fields stored under `id`, unless something other than a map is there. */
export function fieldsOf(map: YMap<unknown>, id: string): YMap<unknown> | undefined {
  const fields = map.get(id);
  return fields instanceof mapClassOf(map) ? fields : undefined;
}

/** The smallest frame that holds all of `frames`, of which there must be at least one. */
export function boundsOf(frames: readonly ShapeFrame[]): ShapeFrame {
  return frames.reduce((a, b) => {
    const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)];
    const [right, bottom] = [Math.max(a.x + a.width, b.x + b.width), Math.max(a.y + a.height, b.y + b.height)];
    return { x, y, width: right - x, height: bottom - y };
  });
}

/** One shape, or `undefined` if there is none of a known kind. A field that makes no sense reads as its default. */
export function readShape(doc: Doc, id: string): CanvasShape | undefined {
  const fields = fieldsOf(canvasMaps(doc).shapes, id);
  const kind = SHAPE_KINDS.find((known) => known === fields?.get("kind"));
  if (!fields || !kind) return undefined;
  const defaults = { x: 0, y: 0, ...SHAPE_DEFAULTS[kind] };
  const measure = (name: keyof ShapeFrame): number => {
    const value = fields.get(name);
    const [least, most] = FRAME_RANGES[name];
    return typeof value === "number" && !Number.isNaN(value) ? Math.min(most, Math.max(least, value)) : defaults[name];
  };
  return {
    id,
    kind,
    text: readText(doc, fields, "text"),
    color: SHAPE_COLORS.find((known) => known === fields.get("color")) ?? defaults.color,
    x: measure("x"),
    y: measure("y"),
    width: measure("width"),
    height: measure("height"),
  };
}

/** One arrow, or `undefined` if there is none or a shape at either end is gone. */
export function readArrow(doc: Doc, id: string): CanvasArrow | undefined {
  const fields = fieldsOf(canvasMaps(doc).arrows, id);
  const from = fields?.get("from");
  const to = fields?.get("to");
  if (!fields || typeof from !== "string" || typeof to !== "string") return undefined;
  if (from === to || !readShape(doc, from) || !readShape(doc, to)) return undefined;
  return { id, from, to, label: readText(doc, fields, "label") };
}

/** All shapes and arrows, as plain data. */
export function readCanvas(doc: Doc): CanvasContent {
  const { shapes, arrows } = canvasMaps(doc);
  return {
    shapes: [...shapes.keys()].sort().flatMap((id) => readShape(doc, id) ?? []),
    arrows: [...arrows.keys()].sort().flatMap((id) => readArrow(doc, id) ?? []),
  };
}
