import { useReactFlow } from "@xyflow/react";
import {
  CopyPlus,
  FileText,
  type LucideIcon,
  MoveRight,
  Pencil,
  Redo2,
  ScanSearch,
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
import type { Camera } from "./use-camera.js";

const KIND_ICONS: Record<ShapeKind, LucideIcon> = { note: StickyNote, card: FileText, box: Square };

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

interface MainToolsProps {
  state: BoardState;
  camera: Camera;
  menu: ReactNode;
}

/** Adding, undo and zoom. */
export function MainTools({ state, camera, menu }: MainToolsProps): ReactNode {
  const board = useBoard();
  const flow = useReactFlow();

  function zoomBy(step: "zoomIn" | "zoomOut"): void {
    board.isTouched = true;
    void flow[step]();
  }

  return (
    <div className="canvas-top" hidden={camera.needsAllRoom}>
      <fieldset className="canvas-bar" aria-label="Add">
        {SHAPE_KINDS.map((kind) => (
          <Tool
            key={kind}
            icon={KIND_ICONS[kind]}
            label={`Add a ${kind}`}
            onClick={() => board.add(kind, camera.centre())}
          >
            <span data-roomy>{KIND_NAMES[kind]}</span>
          </Tool>
        ))}
      </fieldset>
      <fieldset className="canvas-bar" aria-label="History and view">
        <Tool icon={Undo2} label="Undo" aria-disabled={!state.canUndo} onClick={() => board.stepHistory("undo")} />
        <Tool icon={Redo2} label="Redo" aria-disabled={!state.canRedo} onClick={() => board.stepHistory("redo")} />
        <Tool icon={ZoomOut} label="Zoom out" data-wide onClick={() => zoomBy("zoomOut")} />
        <Tool icon={ZoomIn} label="Zoom in" data-wide onClick={() => zoomBy("zoomIn")} />
        <Tool icon={ScanSearch} label="Show everything" onClick={camera.showEverything} />
        {menu}
      </fieldset>
    </div>
  );
}

/** What can be done to the selection. All of it works by touch and by keyboard. */
export function SelectionTools({ state, onRemove }: { state: BoardState; onRemove(): void }): ReactNode {
  const board = useBoard();
  const nodes = state.nodes.filter(({ selected }) => selected);
  const [first, second] = [...nodes, ...state.edges.filter(({ selected }) => selected)];
  if (!first || first.data?.editing) return null;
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
      {!connectingFrom && nodes.length > 0 && (
        <>
          <span className="canvas-swatches">
            {SHAPE_COLORS.map((color) => (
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
          </span>
          <Tool icon={CopyPlus} label="Duplicate" onClick={() => board.duplicateSelected()} />
        </>
      )}
      {!connectingFrom && <Tool icon={Trash2} label="Delete" onClick={onRemove} />}
    </fieldset>
  );
}
