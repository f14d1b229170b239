import { Handle, type NodeProps, NodeResizer, Position } from "@xyflow/react";
import type { ReactNode } from "react";
import { FRAME_RANGES } from "../../client/index.js";
import { Markdown } from "../markdown/markdown.js";
import { useBoard } from "./board.js";
import type { ShapeNode } from "./flow-elements.js";
import { TextEditor } from "./text-editor.js";

const BORDERS = 3;
const EDITOR_LABELS = { note: "Note text", card: "Card text, in Markdown", box: "Box label" };

/** A note, a card or a box. */
export function ShapeView({ id, selected, data: { shape, editing } }: NodeProps<ShapeNode>): ReactNode {
  const board = useBoard();
  const { kind, text, color, height } = shape;

  /** The shape grows with its text. */
  function write(typed: string, { scrollHeight }: HTMLTextAreaElement): void {
    board.change(id, { text: typed }, scrollHeight > height ? { height: scrollHeight + BORDERS } : {});
  }

  return (
    <>
      <div className="canvas-shape" data-kind={kind} data-color={color}>
        {editing ? (
          <TextEditor
            id={id}
            label={EDITOR_LABELS[kind]}
            isOneLine={kind === "box"}
            read={() => board.shape(id)?.text}
            write={write}
          />
        ) : (
          <div className={selected ? "canvas-text nowheel" : "canvas-text"}>
            {kind === "card" ? <Markdown text={text} /> : text}
          </div>
        )}
      </div>
      <NodeResizer
        isVisible={selected && !editing}
        minWidth={FRAME_RANGES.width[0]}
        minHeight={FRAME_RANGES.height[0]}
        onResizeStart={board.begin}
      />
      <Handle type="target" position={Position.Left} isConnectable={false} className="canvas-anchor" />
      <Handle type="source" position={Position.Right} className="canvas-connector" title="Drag to draw an arrow" />
    </>
  );
}
