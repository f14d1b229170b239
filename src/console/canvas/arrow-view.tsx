import { BaseEdge, EdgeLabelRenderer, type EdgeProps } from "@xyflow/react";
import type { ReactNode } from "react";
import { useBoard } from "./board.js";
import type { ArrowEdge } from "./flow-elements.js";
import { TextEditor } from "./text-editor.js";

/** An arrow and its label. */
export function ArrowView({ id, data, selected, markerEnd }: EdgeProps<ArrowEdge>): ReactNode {
  const board = useBoard();
  if (!data) return null;
  const { arrow, path, labelAt } = data.placed;
  return (
    <>
      <BaseEdge path={path} markerEnd={markerEnd} interactionWidth={28} />
      {(data.editing || arrow.label) && (
        <EdgeLabelRenderer>
          <div className="canvas-label nopan" data-selected={selected} style={{ left: labelAt.x, top: labelAt.y }}>
            {data.editing ? (
              <TextEditor
                id={id}
                label="Arrow label"
                isOneLine
                read={() => board.arrow(id)?.label}
                write={(label) => board.relabel(id, label)}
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
