// All that needs the graph library, which is loaded with this file.

import { Graph, graphlib, layout } from "@dagrejs/dagre";
import { labelSize } from "./placing.js";
import { boundsOf, type CanvasContent, type CanvasShape } from "./shapes.js";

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
  return groups
    .filter((names) => names.length > 1)
    .map((names) => {
      const ids = new Set(names.map((name) => shapes[Number(name)]?.id));
      return { shapes: shapes.filter(({ id }) => ids.has(id)), arrows: arrows.filter(({ from }) => ids.has(from)) };
    });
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

/** The shapes in layers, with room for labels. Arrows lead down or to the right, whichever fits a view better. */
export function layOut(diagram: CanvasContent): CanvasShape[] {
  const [down, right] = [layOutTowards("TB", diagram), layOutTowards("LR", diagram)];
  return viewHeightFor(down) <= viewHeightFor(right) ? down : right;
}
