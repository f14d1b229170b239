import { BaseEdge, EdgeLabelRenderer, type EdgeProps, getBezierPath, Position } from "@xyflow/react";
import type { ReactNode } from "react";
import type { ShapeFrame } from "../../client/index.js";
import { useBoard } from "./board.js";
import type { ArrowEdge } from "./flow-elements.js";
import { TextEditor } from "./text-editor.js";

/** Two shapes count as side by side when there is this much room between them. */
const SIDE_ROOM = 40;
/** Keeps an arrow clear of the one that leads back. */
const LANE = 14;

/** The sides of two frames that face each other. */
function facingSides(from: ShapeFrame, to: ShapeFrame): [Position, Position] {
  const across = Math.max(to.x - from.x - from.width, from.x - to.x - to.width);
  const along = Math.max(to.y - from.y - from.height, from.y - to.y - to.height);
  if (across >= Math.min(SIDE_ROOM, along))
    return to.x > from.x ? [Position.Right, Position.Left] : [Position.Left, Position.Right];
  return to.y > from.y ? [Position.Bottom, Position.Top] : [Position.Top, Position.Bottom];
}

function pointOn({ x, y, width, height }: ShapeFrame, side: Position, shift: number): [number, number] {
  if (side === Position.Left || side === Position.Right)
    return [side === Position.Left ? x : x + width, y + height / 2 + shift];
  return [x + width / 2 + shift, side === Position.Top ? y : y + height];
}

/** An arrow, which finds its own way between its shapes, and its label. */
export function ArrowView({ id, data, selected, markerEnd }: EdgeProps<ArrowEdge>): ReactNode {
  const board = useBoard();
  if (!data) return null;
  const { arrow, from, to, hasReverse, editing } = data;
  const [sourcePosition, targetPosition] = facingSides(from, to);
  const shift = hasReverse ? (from.id < to.id ? -LANE : LANE) : 0;
  const [sourceX, sourceY] = pointOn(from, sourcePosition, shift);
  const [targetX, targetY] = pointOn(to, targetPosition, shift);
  const [path, x, y] = getBezierPath({ sourceX, sourceY, sourcePosition, targetX, targetY, targetPosition });
  return (
    <>
      <BaseEdge path={path} markerEnd={markerEnd} interactionWidth={28} />
      {(editing || arrow.label) && (
        <EdgeLabelRenderer>
          <div className="canvas-label nopan" data-selected={selected} style={{ left: x, top: y }}>
            {editing ? (
              <TextEditor
                id={id}
                label="Arrow label"
                text={arrow.label}
                isOneLine
                onInput={({ value }) => board.relabel(id, value)}
              />
            ) : (
              arrow.label
            )}
          </div>
        </EdgeLabelRenderer>
      )}
    </>
  );
}
