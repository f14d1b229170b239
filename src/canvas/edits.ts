// Typed changes to a canvas. Each is one transaction, and one that throws has changed nothing.

import type { Doc, Map as YMap } from "yjs";
import { affectsFrame, fittedHeight, forgetFreeSpace, freeFrame, occupy } from "./placing.js";
import {
  type CanvasArrow,
  type CanvasShape,
  canvasMaps,
  FRAME_RANGES,
  fieldsOf,
  mapClassOf,
  readArrow,
  readShape,
  SHAPE_COLORS,
  SHAPE_DEFAULTS,
  SHAPE_KINDS,
  type ShapeFrame,
} from "./shapes.js";
import { prepareTextChange, type TextField } from "./shared-text.js";

/** The fields of a shape to change. Those left out stay as they are. */
export type ShapeChanges = Partial<Omit<CanvasShape, "id">>;

/** A shape to add. By default it is a note, tall enough for its text, placed where it covers no other shape. */
export interface NewShape extends ShapeChanges {
  /** Default: a random id. If a shape has this id it is changed instead, so drawing twice draws once. */
  id?: string;
  /** Without `x` and `y`, look for room to the right of the shape with this id, or from this point downwards. */
  near?: string | { x: number; y: number };
}

/** An arrow to add. */
export interface NewArrow {
  from: string;
  to: string;
  label?: string;
  /** Default: made of both ends, so connecting twice draws one arrow. */
  id?: string;
}

const SHAPE_FIELDS = ["kind", "text", "color", "x", "y", "width", "height"] as const;

function checkText(name: string, value: unknown): void {
  if (value !== undefined && typeof value !== "string") throw new TypeError(`${name} must be a string`);
}

function checkChoice(name: string, value: string | undefined, choices: readonly string[]): void {
  if (value === undefined || choices.includes(value)) return;
  throw new RangeError(`a shape's ${name} must be one of ${choices.join(", ")}, not ${JSON.stringify(value)}`);
}

function checkShape(shape: ShapeChanges): void {
  checkText("a shape's text", shape.text);
  checkChoice("kind", shape.kind, SHAPE_KINDS);
  checkChoice("color", shape.color, SHAPE_COLORS);
  for (const name of ["x", "y", "width", "height"] as const) {
    const value = shape[name];
    const [least, most] = FRAME_RANGES[name];
    if (value === undefined || (typeof value === "number" && value >= least && value <= most)) continue;
    throw new RangeError(`a shape's ${name} must be a number from ${least} to ${most}, not ${value}`);
  }
}

function existing<T>(found: T | undefined, what: string, id: string): T {
  if (!found) throw new Error(`the canvas has no ${what} ${JSON.stringify(id)}; someone may have removed it`);
  return found;
}

const shapeOf = (doc: Doc, id: string): CanvasShape => existing(readShape(doc, id), "shape", id);

/** Writes only what differs, so that someone else's change to another field, or to other characters, survives. */
function write(
  doc: Doc,
  map: YMap<unknown>,
  id: string,
  [textField, text]: [name: TextField, value: string | undefined],
  values: Record<string, unknown>,
): void {
  const known = fieldsOf(map, id);
  const changeText = known && prepareTextChange(doc, known, textField, text);
  doc.transact(() => {
    const fields = known ?? map.set(id, new (mapClassOf(map))());
    for (const [name, value] of Object.entries(values)) {
      if (value !== undefined && fields.get(name) !== value) fields.set(name, value);
    }
    if (changeText) changeText();
    else fields.set(textField, text?.toWellFormed() ?? "");
  });
}

function writeShape(doc: Doc, id: string, shape: ShapeChanges, autoPlace?: string): void {
  const { kind, text, color, x, y, width, height } = shape;
  write(doc, canvasMaps(doc).shapes, id, ["text", text], { kind, color, x, y, width, height, autoPlace });
}

const placeOf = ({ x, y }: ShapeFrame): string => `${x},${y}`;

/** Whether a shape was added without a place, and has not been moved since by anything but automatic layout. */
export function isAutoPlaced(doc: Doc, shape: CanvasShape): boolean {
  return fieldsOf(canvasMaps(doc).shapes, shape.id)?.get("autoPlace") === placeOf(shape);
}

/** Records that automatic layout has put a shape where it is. */
export function markAutoPlaced(doc: Doc, id: string): void {
  writeShape(doc, id, {}, placeOf(shapeOf(doc, id)));
}

function checkId(id: string): void {
  if (typeof id === "string" && id !== "" && id.isWellFormed()) return;
  throw new TypeError("an id must be well-formed text that is not empty");
}

/** Starts with the time, so that newer shapes sort, and are drawn, after older ones. */
function randomId(): string {
  const random = [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36));
  return Date.now().toString(36) + random.join("");
}

/** Adds a note, a card or a box, and returns it with its id and place. */
export function addShape(doc: Doc, shape: NewShape): CanvasShape {
  const { id = randomId(), kind = "note", text = "", near, x, y } = shape;
  checkId(id);
  if (readShape(doc, id)) return changeShape(doc, id, shape);
  checkShape(shape);
  if ((x === undefined) !== (y === undefined)) throw new TypeError("give a new shape both x and y, or neither");
  if (typeof near === "object") checkShape({ x: near.x ?? Number.NaN, y: near.y ?? Number.NaN });

  const { width = SHAPE_DEFAULTS[kind].width, color = SHAPE_DEFAULTS[kind].color } = shape;
  const size = { width, height: shape.height ?? fittedHeight(kind, text, width) };
  const frame =
    x !== undefined && y !== undefined
      ? { x, y, ...size }
      : freeFrame(doc, size, typeof near === "string" ? shapeOf(doc, near) : near && { x: near.x, y: near.y });
  const added = { id, kind, text: text.toWellFormed(), color, ...frame };
  const autoPlace = x === undefined && near === undefined ? placeOf(frame) : undefined;
  occupy(doc, frame, () =>
    doc.transact(() => {
      writeShape(doc, id, added, autoPlace);
      // The two are meant to stay side by side.
      if (x === undefined && typeof near === "string") fieldsOf(canvasMaps(doc).shapes, near)?.delete("autoPlace");
    }),
  );
  return added;
}

/** Moves, resizes, recolours or rewrites a shape, and returns it. Throws if it is gone. */
export function changeShape(doc: Doc, id: string, changes: ShapeChanges): CanvasShape {
  checkShape(changes);
  const before = shapeOf(doc, id);
  const differs = (name: keyof ShapeChanges): boolean => changes[name] !== undefined && changes[name] !== before[name];
  if (SHAPE_FIELDS.filter(affectsFrame).some(differs)) forgetFreeSpace(doc);
  writeShape(doc, id, changes);
  return shapeOf(doc, id);
}

/** Draws an arrow from one shape to another, and returns it. Throws if either is gone. */
export function connectShapes(doc: Doc, arrow: NewArrow): CanvasArrow {
  const { from, to, label, id = `${encodeURIComponent(from)}->${encodeURIComponent(to)}` } = arrow;
  checkId(id);
  checkText("an arrow's label", label);
  for (const end of [from, to]) shapeOf(doc, end);
  if (from === to) throw new RangeError("an arrow must join two different shapes");
  write(doc, canvasMaps(doc).arrows, id, ["label", label], { from, to });
  return existing(readArrow(doc, id), "arrow", id);
}

/** Relabels an arrow or moves one of its ends, and returns it. Throws if it is gone. */
export function changeArrow(doc: Doc, id: string, changes: Partial<Omit<CanvasArrow, "id">>): CanvasArrow {
  const arrow = existing(readArrow(doc, id), "arrow", id);
  return connectShapes(doc, { id, from: changes.from ?? arrow.from, to: changes.to ?? arrow.to, label: changes.label });
}

/** Removes shapes and arrows, and with each shape its arrows. Returns how many of `ids` were there. */
export function removeFromCanvas(doc: Doc, ids: string | readonly string[]): number {
  const { shapes, arrows } = canvasMaps(doc);
  const found = new Set([ids].flat().filter((id) => shapes.has(id) || arrows.has(id)));
  const isGone = (id: unknown): boolean => typeof id === "string" && found.has(id);
  forgetFreeSpace(doc);
  doc.transact(() => {
    for (const id of [...arrows.keys()]) {
      const fields = fieldsOf(arrows, id);
      if ([id, fields?.get("from"), fields?.get("to")].some(isGone)) arrows.delete(id);
    }
    for (const id of found) shapes.delete(id);
  });
  return found.size;
}
