// Where all arrows run and where their labels go, so that no label hides a shape or another label.

import type { XYPosition as Point } from "@xyflow/react";
import {
  type CanvasArrow,
  type CanvasContent,
  type CanvasShape,
  labelSize,
  type ShapeFrame,
} from "../../client/index.js";
import { findRoute, pathOf, type Route, shapesInTheWay } from "./arrow-route.js";
import { crosses, distance, segmentsOf, sharedArea, towards } from "./geometry.js";

/** With more arrows than this, each takes the direct way, so that dragging stays smooth. */
const MAX_ROUTED_ARROWS = 300;
/** Where on its arrow a label may go, best first. */
const LABEL_SHARES = [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8];
/** Then beside the arrow's middle, by so many pixels. */
const LABEL_OFFSETS = [16, 32, 48, 64, 96, 128, 192].flatMap((offset) => [-offset, offset]);
/** What counts against a label's place. */
const COSTS = { coveredPixel: 10, coveredLine: 60, pixelFromArrow: 6 };

export interface PlacedArrow extends Route {
  arrow: CanvasArrow;
  from: CanvasShape;
  to: CanvasShape;
  lane: number;
  path: string;
  /** The middle of its label. */
  labelAt: Point;
}

function pointAlong(points: Point[], share: number): Point {
  const segments = segmentsOf(points);
  let left = share * segments.reduce((sum, [a, b]) => sum + distance(a, b), 0);
  for (const [a, b] of segments) {
    if (left <= distance(a, b)) return towards(a, b, left);
    left -= distance(a, b);
  }
  return points[0] as Point;
}

/** Where a label is whose middle is at a point. */
export function labelFrame(label: string, { x, y }: Point): ShapeFrame {
  const { width, height } = labelSize(label);
  return { x: x - width / 2, y: y - height / 2, width, height };
}

/** The place for a label that covers least of the `taken` frames and the other routes. */
function placeLabel(label: string, points: Point[], taken: ShapeFrame[], routes: Route[]): Point {
  const middle = pointAlong(points, 0.5);
  const lines = routes.flatMap((route) => (route.points === points ? [] : segmentsOf(route.points)));
  const places = [
    ...LABEL_SHARES.map((share) => ({ ...pointAlong(points, share), cost: 0 })),
    ...LABEL_OFFSETS.flatMap((offset) => [
      { x: middle.x, y: middle.y + offset, cost: COSTS.pixelFromArrow * Math.abs(offset) },
      { x: middle.x + offset, y: middle.y, cost: COSTS.pixelFromArrow * Math.abs(offset) },
    ]),
  ];
  let best = { ...middle, cost: Number.POSITIVE_INFINITY };
  for (const place of places) {
    if (place.cost >= best.cost) break;
    const frame = labelFrame(label, place);
    place.cost += COSTS.coveredLine * lines.filter(([a, b]) => crosses(a, b, frame, 0)).length;
    for (const other of taken) place.cost += Math.round(sharedArea(frame, other)) * COSTS.coveredPixel;
    if (place.cost < best.cost) best = place;
  }
  return { x: best.x, y: best.y };
}

/** Arrows between the same two shapes run side by side. The lanes of opposite arrows have opposite signs. */
function lanesOf(arrows: CanvasArrow[]): Map<CanvasArrow, number> {
  const groups = new Map<string, CanvasArrow[]>();
  for (const arrow of arrows) {
    const ends = JSON.stringify([arrow.from, arrow.to]);
    groups.set(ends, [...(groups.get(ends) ?? []), arrow]);
  }
  const lanes = new Map<CanvasArrow, number>();
  for (const group of groups.values()) {
    for (const [index, arrow] of group.entries()) {
      const { from, to } = arrow;
      const isAlone = group.length === 1 && !groups.has(JSON.stringify([to, from]));
      lanes.set(arrow, isAlone ? 0 : ((from < to ? 0.5 : -0.5) * (index + 1)) / (group.length + 1));
    }
  }
  return lanes;
}

/** Keeps each of the `previous` routes that still holds, and the whole object if nothing about it has changed. */
export function placeArrows(
  { shapes, arrows }: CanvasContent,
  previous: { shapes: CanvasShape[]; arrows: PlacedArrow[] },
): PlacedArrow[] {
  const isRouted = arrows.length <= MAX_ROUTED_ARROWS;
  const obstacles = isRouted ? shapes : [];
  const present = new Set<ShapeFrame>(obstacles);
  const checked = new Set(previous.arrows.length <= MAX_ROUTED_ARROWS ? previous.shapes : []);
  const changed = obstacles.filter((shape) => !checked.has(shape));
  const taken: ShapeFrame[] = [...obstacles];
  const shapeById = new Map(shapes.map((shape) => [shape.id, shape]));
  const previousById = new Map(previous.arrows.map((placed) => [placed.arrow.id, placed]));
  const lanes = lanesOf(arrows);

  const routes = arrows.map((arrow) => {
    const [from, to] = [shapeById.get(arrow.from) as CanvasShape, shapeById.get(arrow.to) as CanvasShape];
    const lane = lanes.get(arrow) ?? 0;
    const old = previousById.get(arrow.id);
    const holds =
      old?.from === from &&
      old.to === to &&
      old.lane === lane &&
      old.avoided.every((shape) => present.has(shape)) &&
      shapesInTheWay(old.points, from, to, changed).length === 0;
    const { points, avoided } = holds ? old : findRoute(from, to, lane, obstacles);
    return { arrow, from, to, lane, points, avoided };
  });

  return routes.map((route) => {
    const { arrow, points } = route;
    const old = previousById.get(arrow.id);
    const isAsBefore = old?.arrow === arrow && old.points === points;
    if (!isRouted || !arrow.label)
      return isAsBefore ? old : { ...route, path: pathOf(points), labelAt: pointAlong(points, 0.5) };
    const oldFrame = isAsBefore && labelFrame(arrow.label, old.labelAt);
    const stays = oldFrame && !taken.some((frame) => sharedArea(frame, oldFrame));
    const labelAt = stays ? old.labelAt : placeLabel(arrow.label, points, taken, routes);
    taken.push(labelFrame(arrow.label, labelAt));
    return isAsBefore && distance(old.labelAt, labelAt) === 0 ? old : { ...route, path: pathOf(points), labelAt };
  });
}
