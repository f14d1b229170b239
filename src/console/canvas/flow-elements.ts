// A canvas's content as React Flow's nodes and edges. What has not changed keeps its object, and is not drawn again.

import { type Edge, type Node, Position } from "@xyflow/react";
import type { CanvasContent, CanvasShape, ShapeKind } from "../../client/index.js";
import { type PlacedArrow, placeArrows } from "./arrow-layout.js";

export type ShapeNode = Node<{ shape: CanvasShape; editing: boolean }, "shape">;

export type ArrowEdge = Edge<{ placed: PlacedArrow; editing: boolean }, "arrow">;

export interface FlowElements {
  nodes: ShapeNode[];
  edges: ArrowEdge[];
}

export const KIND_NAMES: Record<ShapeKind, string> = { note: "Note", card: "Card", box: "Box" };

// React Flow puts ids into selectors, and any peer chooses them.
export const nodeId = (id: string): string => `shape:${encodeURIComponent(id)}`;
export const edgeId = (id: string): string => `arrow:${encodeURIComponent(id)}`;
export const canvasIdOf = (flowId: string): string => decodeURIComponent(flowId.slice(flowId.indexOf(":") + 1));

const summary = ({ text }: CanvasShape): string => text.slice(0, 80).replace(/\s+/g, " ").trim() || "empty";

function nodeOf(shape: CanvasShape, selected: boolean, editing: boolean, old?: ShapeNode): ShapeNode {
  if (old?.selected === selected && old.data.editing === editing && old.data.shape === shape) return old;
  const { x, y, width, height } = shape;
  return {
    id: nodeId(shape.id),
    type: "shape",
    position: { x, y },
    width,
    height,
    // Told these, React Flow need not draw a shape that is out of view in order to measure it.
    measured: { width, height },
    handles: [
      { type: "target", position: Position.Left, x: 0, y: height / 2 },
      { type: "source", position: Position.Right, x: width, y: height / 2 },
    ],
    selected,
    data: { shape, editing },
    ariaLabel: `${KIND_NAMES[shape.kind]}: ${summary(shape)}`,
    domAttributes: { "aria-roledescription": "shape" },
  };
}

function edgeOf(placed: PlacedArrow, selected: boolean, editing: boolean, old?: ArrowEdge): ArrowEdge {
  if (old?.selected === selected && old.data?.editing === editing && old.data.placed === placed) return old;
  const { arrow, from, to } = placed;
  return {
    id: edgeId(arrow.id),
    type: "arrow",
    source: nodeId(from.id),
    target: nodeId(to.id),
    selected,
    data: { placed, editing },
    markerEnd: { type: "arrowclosed", width: 16, height: 16 },
    ariaLabel: `Arrow from ${summary(from)} to ${summary(to)}${arrow.label && `: ${arrow.label.slice(0, 80)}`}`,
    domAttributes: { "aria-roledescription": "arrow" },
  };
}

/** `selected` and `editing` hold ids of nodes and edges. */
export function flowElements(
  { shapes, arrows }: CanvasContent,
  { selected, editing }: { selected: ReadonlySet<string>; editing: string | undefined },
  old: FlowElements,
): FlowElements {
  const oldNodes = new Map(old.nodes.map((node) => [node.id, node]));
  const oldEdges = new Map(old.edges.map((edge) => [edge.id, edge]));
  const nodes = shapes.map((shape) => {
    const id = nodeId(shape.id);
    return nodeOf(shape, selected.has(id), editing === id, oldNodes.get(id));
  });
  const before = {
    shapes: old.nodes.map(({ data }) => data.shape),
    arrows: old.edges.flatMap(({ data }) => data?.placed ?? []),
  };
  const edges = placeArrows({ shapes, arrows }, before).map((placed) => {
    const id = edgeId(placed.arrow.id);
    return edgeOf(placed, selected.has(id), editing === id, oldEdges.get(id));
  });
  return { nodes, edges };
}
