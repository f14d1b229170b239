// The shortest way for one arrow around the shapes between its ends. People move shapes freely, so it is found when
// the arrow is drawn, and not stored.

import type { XYPosition as Point } from "@xyflow/react";
import type { ShapeFrame } from "../../client/index.js";
import { crosses, distance, padded, segmentsOf, sharedArea, towards } from "./geometry.js";

/** An arrow leaves and meets a shape at a right angle, for this long. It rounds other shapes at the same distance. */
const STUB = 16;
/** No line comes closer to a shape than this. */
const CLEARANCE = 6;
/** A side that does not face the other shape is used only if that makes the arrow so much shorter. */
const AVERTED_SIDE_COST = 120;
/** The lane of an arrow that leads up or to the left and has no neighbour. */
const BACKWARD_LANE = 0.25;
/** The search grows with the cube of this number, so an arrow that must pass more shapes may cross the rest. */
const MAX_AVOIDED = 16;

export interface Route {
  points: Point[];
  /** The shapes that it was led around. */
  avoided: ShapeFrame[];
}

interface Waypoint extends Point {
  /** For the end of a stub: where that meets its shape. */
  port?: Point;
  /** Counts as length for a route that passes here. */
  cost?: number;
}

/**
 * An arrow that leads down or to the right meets a side at or before its middle, and any other beyond it, so that none
 * starts where another ends. `lane` is how far from the middle, as a share of the side.
 */
function stubsOf(shape: ShapeFrame, other: ShapeFrame, lane: number, isStart: boolean): Waypoint[] {
  const { x, y, width, height } = shape;
  const [forwards, backwards] = [0.5 - Math.abs(lane), 0.5 + (Math.abs(lane) || BACKWARD_LANE)];
  const [bottomOrRight, topOrLeft] = isStart ? [forwards, backwards] : [backwards, forwards];
  const stub = (port: Point, dx: number, dy: number, facesOther: boolean): Waypoint => ({
    x: port.x + dx * STUB,
    y: port.y + dy * STUB,
    port,
    cost: facesOther ? 0 : AVERTED_SIDE_COST,
  });
  return [
    stub({ x: x + width * bottomOrRight, y: y + height }, 0, 1, other.y > y + height + STUB),
    stub({ x: x + width * topOrLeft, y }, 0, -1, other.y + other.height < y - STUB),
    stub({ x: x + width, y: y + height * bottomOrRight }, 1, 0, other.x > x + width + STUB),
    stub({ x, y: y + height * topOrLeft }, -1, 0, other.x + other.width < x - STUB),
  ];
}

function cornersOf(frame: ShapeFrame, margin: number): Point[] {
  const { x, y, width, height } = padded(frame, margin);
  return [x, x + width].flatMap((x) => [y, y + height].map((y) => ({ x, y })));
}

/** Dijkstra's search from stub to stub by way of the obstacles' corners. */
function shortestWay(from: ShapeFrame, to: ShapeFrame, lane: number, obstacles: ShapeFrame[]): Point[] | undefined {
  const [starts, ends] = [stubsOf(from, to, lane, true), stubsOf(to, from, lane, false)];
  const ways = new Map<Waypoint, { length: number; points: Point[] }>(
    starts.map((stub) => [stub, { length: stub.cost ?? 0, points: [stub.port as Point, stub] }]),
  );
  // Arrows that pass a shape in opposite directions would otherwise share a line.
  const margin = STUB * (1 + (lane || (to.y < from.y ? 0.5 : 0)));
  const open = new Set<Waypoint>([...starts, ...ends, ...obstacles.flatMap((frame) => cornersOf(frame, margin))]);
  const lengthTo = (point: Waypoint): number => ways.get(point)?.length ?? Number.POSITIVE_INFINITY;
  while (open.size > 0) {
    const nearest = [...open].reduce((a, b) => (lengthTo(b) < lengthTo(a) ? b : a));
    const way = ways.get(nearest);
    if (!way) break;
    if (ends.includes(nearest)) return [...way.points, nearest.port as Point];
    open.delete(nearest);
    for (const next of open) {
      const length = way.length + distance(nearest, next) + (next.cost ?? 0);
      if (length >= lengthTo(next) || obstacles.some((frame) => crosses(nearest, next, frame, CLEARANCE))) continue;
      ways.set(next, { length, points: [...way.points, next] });
    }
  }
  return undefined;
}

/** The shapes that a route crosses. It cannot avoid one that overlaps either end, such as a frame around a group. */
export function shapesInTheWay(points: Point[], from: ShapeFrame, to: ShapeFrame, shapes: ShapeFrame[]): ShapeFrame[] {
  const segments = segmentsOf(points);
  return shapes.filter(
    (shape) =>
      segments.some(([a, b]) => crosses(a, b, shape, CLEARANCE)) && !sharedArea(shape, from) && !sharedArea(shape, to),
  );
}

/** Starts with the direct way, and searches again with each shape that turns out to be in it. */
export function findRoute(from: ShapeFrame, to: ShapeFrame, lane: number, shapes: ShapeFrame[]): Route {
  const avoided: ShapeFrame[] = [];
  let points = shortestWay(from, to, lane, [from, to]) ?? (shortestWay(from, to, lane, []) as Point[]);
  while (true) {
    const crossed = shapesInTheWay(points, from, to, shapes).filter((shape) => !avoided.includes(shape));
    if (crossed.length === 0 || avoided.length + crossed.length > MAX_AVOIDED) break;
    avoided.push(...crossed);
    points = shortestWay(from, to, lane, [from, to, ...avoided]) ?? points;
  }
  return { points: withoutZigzag(points), avoided };
}

/** The stubs of two shapes that are very close pass each other, and would double back. */
function withoutZigzag(points: Point[]): Point[] {
  const [first, last] = [points[0] as Point, points.at(-1) as Point];
  return points.length === 4 && distance(first, last) <= 2 * STUB ? [first, last] : points;
}

/** SVG path data, with rounded corners. */
export function pathOf(points: Point[]): string {
  const at = ({ x, y }: Point): string => `${x.toFixed(1)},${y.toFixed(1)}`;
  const steps = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before || !after) return `${before ? "L" : "M"}${at(point)}`;
    const radius = Math.min(STUB, distance(before, point) / 2, distance(point, after) / 2);
    return `L${at(towards(point, before, radius))} Q${at(point)} ${at(towards(point, after, radius))}`;
  });
  return steps.join(" ");
}
