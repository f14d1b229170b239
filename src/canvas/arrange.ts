// Lays out diagrams, which are shapes joined by arrows. The graph library loads at first use.

import type { Doc } from "yjs";
import { changeShape, isAutoPlaced, markAutoPlaced } from "./edits.js";
import { FreeSpace } from "./placing.js";
import { boundsOf, type CanvasContent, type CanvasShape, canvasMaps, readCanvas, readShape } from "./shapes.js";

type Layout = typeof import("./graph-layout.js");

/** Beyond this, laying out would hold up the program for seconds. */
const MAX_ARROWS = 300;

/** A cycle is laid out from its first shape, so shapes are listed as this peer got them, and not by id. */
function inOrderAdded(doc: Doc): CanvasContent {
  const shapes = [...canvasMaps(doc).shapes.keys()].flatMap((id) => readShape(doc, id) ?? []);
  return { shapes, arrows: readCanvas(doc).arrows };
}

/** Moves the `movable` shapes to their places in the diagrams. Each starts about where it was and covers nothing. */
function move(doc: Doc, diagrams: CanvasShape[][], movable: Set<string>): void {
  const { shapes } = readCanvas(doc);
  const inDiagrams = new Set(diagrams.flat().map(({ id }) => id));
  const aroundDiagrams = new FreeSpace(shapes.filter(({ id }) => !inDiagrams.has(id)));
  const aroundShapes = new FreeSpace(shapes.filter(({ id }) => !movable.has(id)));
  for (const diagram of diagrams) {
    const wanted = diagram.filter(({ id }) => movable.has(id));
    const before = boundsOf(wanted.flatMap(({ id }) => readShape(doc, id) ?? []));
    const { x, y, ...size } = boundsOf(wanted);
    const corner = aroundDiagrams.below(before.x, before.y, size);
    aroundDiagrams.occupy(corner);
    for (const { id, width, height, ...place } of wanted) {
      const frame = aroundShapes.below(corner.x + place.x - x, corner.y + place.y - y, { width, height });
      aroundShapes.occupy(frame);
      changeShape(doc, id, frame);
    }
  }
}

/** Lays out each diagram on the canvas in one transaction, whoever placed its shapes. Other shapes stay put. */
export async function arrangeCanvas(doc: Doc): Promise<void> {
  const { diagramsOf, layOut } = await import("./graph-layout.js");
  const diagrams = diagramsOf(inOrderAdded(doc));
  if (diagrams.some(({ arrows }) => arrows.length > MAX_ARROWS))
    throw new RangeError(`a diagram of more than ${MAX_ARROWS} arrows is too large to arrange`);
  const places = diagrams.map(layOut);
  doc.transact(() => move(doc, places, new Set(places.flat().map(({ id }) => id))));
}

function arrangeAutoPlaced(doc: Doc, diagrams: CanvasContent[], { layOut }: Layout): void {
  const shapes = diagrams.flatMap((diagram) => diagram.shapes);
  const movable = new Set(shapes.filter((shape) => isAutoPlaced(doc, shape)).map(({ id }) => id));
  const places = diagrams.filter((diagram) => diagram.shapes.some(({ id }) => movable.has(id))).map(layOut);
  doc.transact(() => {
    move(doc, places, movable);
    for (const id of movable) markAutoPlaced(doc, id);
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
    const diagrams = arrows.size > MAX_ARROWS ? [] : layout.diagramsOf(inOrderAdded(doc));
    const changed = diagrams.filter((diagram) => diagram.arrows.some(({ id }) => added.has(id)));
    added.clear();
    arrangeAutoPlaced(doc, changed, layout);
  }

  arrows.observe(({ keys, transaction }) => {
    if (!transaction.local || arrows.size > MAX_ARROWS) return;
    for (const [id, { action }] of keys) if (action === "add") added.add(id);
    if (added.size > 0) pending ??= arrange().catch((error: Error) => onError?.(error));
  });
  return () => pending;
}
