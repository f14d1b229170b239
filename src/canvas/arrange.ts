// Lays out diagrams, which are shapes joined by arrows. The graph library loads at first use.

import type { Doc } from "yjs";
import { changeShape, isAutoPlaced, markAutoPlaced } from "./edits.js";
import { FreeSpace } from "./placing.js";
import { boundsOf, type CanvasContent, type CanvasShape, canvasMaps, readCanvas, readShape } from "./shapes.js";

/** Gives the shapes of each diagram their places. */
export type LayOutAll = (diagrams: CanvasContent[]) => Promise<CanvasShape[][]>;

export const layOutHere: LayOutAll = async (diagrams) => diagrams.map((await import("./graph-layout.js")).layOut);

/** Beyond this, laying out would take too long. */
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
    // Shapes may have been removed or resized while they were being laid out.
    const wanted = diagram.flatMap(({ id, x, y }) => {
      const shape = movable.has(id) && readShape(doc, id);
      return shape ? { ...shape, x, y } : [];
    });
    if (wanted.length === 0) continue;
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
export const arrangeCanvas = (doc: Doc): Promise<void> => arrangeWith(doc, layOutHere);

export async function arrangeWith(doc: Doc, layOutAll: LayOutAll): Promise<void> {
  const { diagramsOf } = await import("./graph-layout.js");
  const diagrams = diagramsOf(inOrderAdded(doc));
  if (diagrams.some(({ arrows }) => arrows.length > MAX_ARROWS))
    throw new RangeError(`a diagram of more than ${MAX_ARROWS} arrows is too large to arrange`);
  const places = await layOutAll(diagrams);
  doc.transact(() => move(doc, places, new Set(places.flat().map(({ id }) => id))));
}

async function arrangeAutoPlaced(doc: Doc, diagrams: CanvasContent[], layOutAll: LayOutAll): Promise<void> {
  const isMovable = ({ id }: CanvasShape): boolean => {
    const shape = readShape(doc, id);
    return shape !== undefined && isAutoPlaced(doc, shape);
  };
  const places = await layOutAll(diagrams.filter(({ shapes }) => shapes.some(isMovable)));
  const movable = new Set(places.flatMap((shapes) => shapes.filter(isMovable).map(({ id }) => id)));
  doc.transact(() => {
    move(doc, places, movable);
    for (const id of movable) markAutoPlaced(doc, id);
  });
}

/**
 * Whenever this peer adds arrows, lays out the shapes of their diagram that nobody has given a place. Returns a
 * function that gives the layout that is under way, if there is one.
 */
export function arrangeNewArrows(
  doc: Doc,
  layOutAll: LayOutAll,
  onError?: (error: Error) => void,
): () => Promise<void> | undefined {
  const { arrows } = canvasMaps(doc);
  const added = new Set<string>();
  let pending: Promise<void> | undefined;

  async function arrange(): Promise<void> {
    try {
      const { diagramsOf } = await import("./graph-layout.js");
      while (added.size > 0) {
        const diagrams = arrows.size > MAX_ARROWS ? [] : diagramsOf(inOrderAdded(doc));
        const changed = diagrams.filter((diagram) => diagram.arrows.some(({ id }) => added.has(id)));
        added.clear();
        await arrangeAutoPlaced(doc, changed, layOutAll);
      }
    } finally {
      pending = undefined;
    }
  }

  arrows.observe(({ keys, transaction }) => {
    if (!transaction.local || arrows.size > MAX_ARROWS) return;
    for (const [id, { action }] of keys) if (action === "add") added.add(id);
    if (added.size > 0) pending ??= arrange().catch((error: Error) => onError?.(error));
  });
  return () => pending;
}
