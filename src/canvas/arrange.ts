// Lays out diagrams, which are shapes joined by arrows. The graph library loads at first use.

import type { Doc } from "yjs";
import { changeShape, isAutoPlaced, markAutoPlaced } from "./edits.js";
import { FreeSpace } from "./placing.js";
import { boundsOf, type CanvasContent, type CanvasShape, canvasMaps, readCanvas } from "./shapes.js";

type Layout = typeof import("./graph-layout.js");

/** Beyond this, laying out would hold up the program for seconds. */
const MAX_ARROWS = 300;

/** Moves the `movable` shapes of one diagram to their places, starting about where they were and covering nothing. */
function move(doc: Doc, places: CanvasShape[], movable: CanvasShape[]): void {
  const inDiagram = new Set(places.map(({ id }) => id));
  const moving = new Set(movable.map(({ id }) => id));
  const wanted = places.filter(({ id }) => moving.has(id));
  const staying = readCanvas(doc).shapes.filter(({ id }) => !moving.has(id));
  const [before, { x, y, ...size }] = [boundsOf(movable), boundsOf(wanted)];
  const corner = new FreeSpace(staying.filter(({ id }) => !inDiagram.has(id))).below(before.x, before.y, size);
  const space = new FreeSpace(staying);
  for (const { id, width, height, ...place } of wanted) {
    const frame = space.below(corner.x + place.x - x, corner.y + place.y - y, { width, height });
    space.occupy(frame);
    changeShape(doc, id, frame);
  }
}

/** Lays out each diagram on the canvas in one transaction, whoever placed its shapes. Other shapes stay put. */
export async function arrangeCanvas(doc: Doc): Promise<void> {
  const { diagramsOf, layOut } = await import("./graph-layout.js");
  const diagrams = diagramsOf(readCanvas(doc));
  if (diagrams.some(({ arrows }) => arrows.length > MAX_ARROWS))
    throw new RangeError(`a diagram of more than ${MAX_ARROWS} arrows is too large to arrange`);
  const layouts = diagrams.map((diagram) => [layOut(diagram), diagram.shapes] as const);
  doc.transact(() => {
    for (const [places, shapes] of layouts) move(doc, places, shapes);
  });
}

function arrangeAutoPlaced(doc: Doc, diagram: CanvasContent, { layOut }: Layout): void {
  const movable = diagram.shapes.filter((shape) => isAutoPlaced(doc, shape));
  if (movable.length === 0) return;
  const places = layOut(diagram);
  doc.transact(() => {
    move(doc, places, movable);
    for (const { id } of movable) markAutoPlaced(doc, id);
  });
}

/**
 * Whenever this peer adds arrows, lays out the shapes of their diagram that nobody has given a place. Returns a
 * function that gives the layout that is under way, if there is one.
 */
export function arrangeNewArrows(doc: Doc, onError?: (error: Error) => void): () => Promise<void> | undefined {
  const { arrows } = canvasMaps(doc);
  const added = new Set<string>();
  let pending: Promise<void> | undefined;

  async function arrange(): Promise<void> {
    const layout = await import("./graph-layout.js").finally(() => {
      pending = undefined;
    });
    const diagrams = arrows.size > MAX_ARROWS ? [] : layout.diagramsOf(readCanvas(doc));
    const changed = diagrams.filter((diagram) => diagram.arrows.some(({ id }) => added.has(id)));
    added.clear();
    for (const diagram of changed) arrangeAutoPlaced(doc, diagram, layout);
  }

  arrows.observe(({ keys, transaction }) => {
    if (!transaction.local || arrows.size > MAX_ARROWS) return;
    for (const [id, { action }] of keys) if (action === "add") added.add(id);
    if (added.size > 0) pending ??= arrange().catch((error: Error) => onError?.(error));
  });
  return () => pending;
}
