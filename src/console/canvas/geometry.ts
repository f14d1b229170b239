import type { XYPosition as Point } from "@xyflow/react";
import type { ShapeFrame } from "../../client/index.js";

export const distance = (a: Point, b: Point): number => Math.hypot(b.x - a.x, b.y - a.y);

/** The point at `length` from `a` on the way to `b`. */
export function towards(a: Point, b: Point, length: number): Point {
  const share = length / (distance(a, b) || 1);
  return { x: a.x + (b.x - a.x) * share, y: a.y + (b.y - a.y) * share };
}

export function padded({ x, y, width, height }: ShapeFrame, margin: number): ShapeFrame {
  return { x: x - margin, y: y - margin, width: width + 2 * margin, height: height + 2 * margin };
}

export function sharedArea(a: ShapeFrame, b: ShapeFrame): number {
  const width = Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x);
  const height = Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y);
  return width > 0 && height > 0 ? width * height : 0;
}

/** Whether the line from `a` to `b` enters `frame` or passes within `margin` of it. */
export function crosses(a: Point, b: Point, { x, y, width, height }: ShapeFrame, margin: number): boolean {
  const halfWidth = width / 2 + margin;
  const halfHeight = height / 2 + margin;
  const dx = (b.x - a.x) / 2;
  const dy = (b.y - a.y) / 2;
  const offsetX = a.x + dx - x - width / 2;
  const offsetY = a.y + dy - y - height / 2;
  // They are apart if a gap shows along either axis, or across the line.
  return (
    Math.abs(offsetX) < halfWidth + Math.abs(dx) &&
    Math.abs(offsetY) < halfHeight + Math.abs(dy) &&
    Math.abs(dx * offsetY - dy * offsetX) <= halfWidth * Math.abs(dy) + halfHeight * Math.abs(dx)
  );
}

/** The straight pieces of a line through `points`. */
export const segmentsOf = (points: Point[]): [Point, Point][] =>
  points.slice(1).map((point, index) => [points[index] as Point, point]);
