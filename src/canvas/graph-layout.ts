// All that needs the graph library, which is loaded with this file.

import { Graph, graphlib, layout } from "@dagrejs/dagre";
import { labelSize } from "./placing.js";
import { boundsOf, type CanvasContent, type CanvasShape } from "./shapes.js";

type Line = [{ x: number; y: number }, { x: number; y: number }];

/** Width over height of a canvas beside the chat. */
const VIEW_RATIO = 0.8;
const SPACING = { nodesep: 32, edgesep: 24, ranksep: 64 };

/** Ids are any text, so the graph names shapes and arrows by their positions in the lists. */
function graphOf({ shapes, arrows }: CanvasContent): Graph {
  const graph = new Graph({ multigraph: true });
  const names = new Map(shapes.map(({ id }, index) => [id, String(index)]));
  for (const [index, { width, height }] of shapes.entries()) graph.setNode(String(index), { width, height });
  // Dagre puts the targets of later arrows first.
  for (const [index, { from, to, label }] of [...arrows.entries()].reverse()) {
    const size = label ? { ...labelSize(label), labelpos: "c" } : {};
    graph.setEdge(names.get(from) as string, names.get(to) as string, size, String(index));
  }
  return graph;
}

/** The groups of shapes that arrows join, each with its arrows. */
export function diagramsOf({ shapes, arrows }: CanvasContent): CanvasContent[] {
  const groups: string[][] = graphlib.alg.components(graphOf({ shapes, arrows }));
  const diagramOf = new Map<string | undefined, CanvasContent>();
  const diagrams = groups.map((names) => {
    const diagram: CanvasContent = { shapes: [], arrows: [] };
    for (const name of names) diagramOf.set(shapes[Number(name)]?.id, diagram);
    return diagram;
  });
  for (const shape of shapes) diagramOf.get(shape.id)?.shapes.push(shape);
  for (const arrow of arrows) diagramOf.get(arrow.from)?.arrows.push(arrow);
  return diagrams.filter((diagram) => diagram.arrows.length > 0);
}

function layOutTowards(rankdir: "TB" | "LR", diagram: CanvasContent): CanvasShape[] {
  const graph = graphOf(diagram).setGraph({ rankdir, ...SPACING });
  layout(graph);
  return diagram.shapes.map((shape, index) => {
    const { x, y } = graph.node(String(index));
    return { ...shape, x: Math.round(x - shape.width / 2), y: Math.round(y - shape.height / 2) };
  });
}

function viewHeightFor(shapes: CanvasShape[]): number {
  const { width, height } = boundsOf(shapes);
  return Math.max(height, width / VIEW_RATIO);
}

/** How many pairs of arrows would cross if each ran straight from middle to middle. */
function crossingsOf({ shapes, arrows }: CanvasContent): number {
  const middles = new Map(shapes.map(({ id, x, y, width, height }) => [id, { x: x + width / 2, y: y + height / 2 }]));
  const lines = arrows.map(({ from, to }) => [middles.get(from), middles.get(to)] as Line);
  const sideOf = ([a, b]: Line, { x, y }: Line[0]): number => (b.x - a.x) * (y - a.y) - (b.y - a.y) * (x - a.x);
  const parts = (line: Line, [a, b]: Line): boolean => sideOf(line, a) * sideOf(line, b) < 0;
  return lines.flatMap((a) => lines.filter((b) => parts(a, b) && parts(b, a))).length / 2;
}

/** The shapes in layers, with room for labels. Arrows lead down or to the right, whichever fits a view better. */
export function layOut(diagram: CanvasContent): CanvasShape[] {
  const [down, right] = [layOutTowards("TB", diagram), layOutTowards("LR", diagram)];
  const shapes = viewHeightFor(down) <= viewHeightFor(right) ? down : right;
  const crossings = crossingsOf({ ...diagram, shapes });
  if (crossings === 0) return shapes;
  // The shape at which a cycle starts decides how tangled it is, so a second order gets a try.
  const byId = diagram.shapes.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const other = layOutTowards(shapes === down ? "TB" : "LR", { ...diagram, shapes: byId });
  return crossingsOf({ ...diagram, shapes: other }) < crossings ? other : shapes;
}
