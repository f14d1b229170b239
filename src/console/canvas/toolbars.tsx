import { useReactFlow, useViewportStore } from "@xyflow/react";
import {
  FileText,
  type LucideIcon,
  Maximize,
  MoveRight,
  Pencil,
  Redo2,
  Square,
  StickyNote,
  Trash2,
  Undo2,
  X,
  ZoomIn,
  ZoomOut,
} from "lucide-react";
import type { ButtonHTMLAttributes, ReactNode } from "react";
import { SHAPE_COLORS, SHAPE_KINDS, type ShapeKind } from "../../client/index.js";
import { type BoardState, useBoard } from "./board.js";
import { KIND_NAMES } from "./flow-elements.js";

const KIND_ICONS: Record<ShapeKind, LucideIcon> = { note: StickyNote, card: FileText, box: Square };

/** Leaves the toolbars clear, and never magnifies a small drawing. */
export const FIT = { maxZoom: 1, padding: { x: "20px", y: "72px" } } as const;

function Tool({
  icon: Icon,
  label,
  children,
  ...button
}: { icon: LucideIcon; label: string } & ButtonHTMLAttributes<HTMLButtonElement>): ReactNode {
  return (
    <button type="button" className="canvas-tool" aria-label={label} title={label} {...button}>
      <Icon aria-hidden />
      {children}
    </button>
  );
}

/** Adding, undo and zoom. */
export function MainTools({ state }: { state: BoardState }): ReactNode {
  const board = useBoard();
  const flow = useReactFlow();
  const width = useViewportStore((view) => view.width);
  const height = useViewportStore((view) => view.height);

  function add(kind: ShapeKind): void {
    const { x, y, zoom } = flow.getViewport();
    const shape = board.add(kind, { x: (width / 2 - x) / zoom - 100, y: (height / 3 - y) / zoom });
    const isInView = (shape.y + shape.height) * zoom + y < height - 72 && (shape.x + shape.width) * zoom + x < width;
    // Its editor is open, so it has to be in sight and large enough to read.
    if (!isInView || zoom < 0.7)
      void flow.setCenter(shape.x + shape.width / 2, shape.y + shape.height / 2, { zoom: 1 });
  }

  function zoomBy(step: "zoomIn" | "zoomOut"): void {
    board.isTouched = true;
    void flow[step]();
  }

  return (
    <div className="canvas-top">
      <fieldset className="canvas-bar" aria-label="Add">
        {SHAPE_KINDS.map((kind) => (
          <Tool key={kind} icon={KIND_ICONS[kind]} label={`Add a ${kind}`} onClick={() => add(kind)}>
            {KIND_NAMES[kind]}
          </Tool>
        ))}
      </fieldset>
      <fieldset className="canvas-bar" aria-label="History and view">
        <Tool icon={Undo2} label="Undo" aria-disabled={!state.canUndo} onClick={() => board.travel("undo")} />
        <Tool icon={Redo2} label="Redo" aria-disabled={!state.canRedo} onClick={() => board.travel("redo")} />
        <Tool icon={ZoomOut} label="Zoom out" data-wide onClick={() => zoomBy("zoomOut")} />
        <Tool icon={ZoomIn} label="Zoom in" data-wide onClick={() => zoomBy("zoomIn")} />
        <Tool icon={Maximize} label="Show everything" onClick={() => flow.fitView(FIT)} />
      </fieldset>
    </div>
  );
}

/** What can be done to the selection. All of it works by touch and by keyboard. */
export function SelectionTools({ state, onRemove }: { state: BoardState; onRemove(): void }): ReactNode {
  const board = useBoard();
  const nodes = state.nodes.filter(({ selected }) => selected);
  const [first, second] = [...nodes, ...state.edges.filter(({ selected }) => selected)];
  if (!first) return null;
  const { connectingFrom } = state;
  return (
    <fieldset className="canvas-bar canvas-bottom" aria-label="Selection">
      {!second && !connectingFrom && <Tool icon={Pencil} label="Edit text" onClick={() => board.edit(first.id)} />}
      <span className="canvas-hint" role="status">
        {connectingFrom && "Pick the shape that the arrow points to"}
      </span>
      {(connectingFrom || (!second && first.type === "shape")) && (
        <Tool
          icon={connectingFrom ? X : MoveRight}
          label={connectingFrom ? "Cancel the arrow" : "Draw an arrow"}
          onClick={() => board.connectFrom(connectingFrom ? undefined : first.id)}
        />
      )}
      {!connectingFrom &&
        nodes.length > 0 &&
        SHAPE_COLORS.map((color) => (
          <button
            key={color}
            type="button"
            className="canvas-tool canvas-swatch"
            data-color={color}
            aria-label={`Make it ${color}`}
            aria-pressed={nodes.every(({ data }) => data.shape.color === color)}
            onClick={() => board.changeSelected(() => [{ color }])}
          />
        ))}
      {!connectingFrom && <Tool icon={Trash2} label="Delete" onClick={onRemove} />}
    </fieldset>
  );
}
