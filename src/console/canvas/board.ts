// What the canvas pane shows and does. The Y.Doc is the only copy of the drawing; this adds selection and undo.

import type { EdgeChange, NodeChange, XYPosition } from "@xyflow/react";
import { createContext, use } from "react";
import { type Doc, UndoManager } from "yjs";
import {
  addShape,
  type CanvasContent,
  type CanvasShape,
  canvasMaps,
  changeArrow,
  changeShape,
  connectShapes,
  FRAME_RANGES,
  readArrow,
  readShape,
  removeFromCanvas,
  type ShapeChanges,
  type ShapeFrame,
  type ShapeKind,
} from "../../client/index.js";
import { contentReader } from "./content-reader.js";
import { canvasIdOf, edgeId, type FlowElements, flowElements, nodeId } from "./flow-elements.js";

export interface BoardState extends FlowElements {
  /** The node from which an arrow will lead to the next one picked. */
  connectingFrom?: string;
  canUndo: boolean;
  canRedo: boolean;
}

function wholeFrame(frame: Partial<ShapeFrame>): Partial<ShapeFrame> {
  const fields = Object.entries(frame).map(([name, value]) => {
    const [least, most] = FRAME_RANGES[name as keyof ShapeFrame];
    return [name, Math.min(most, Math.max(least, Math.round(value)))];
  });
  return Object.fromEntries(fields);
}

/** Every id here is that of a node or an edge. */
export class Board {
  /** Until the person pans or edits, the view follows the drawing. */
  isTouched = false;
  private readonly history: UndoManager;
  private readonly listeners = new Set<() => void>();
  private readonly read: () => CanvasContent;
  private frame = 0;
  private selected = new Set<string>();
  private editing: string | undefined;
  private connectingFrom: string | undefined;
  private state: BoardState = { nodes: [], edges: [], canUndo: false, canRedo: false };

  /** It lives as long as `doc`. */
  constructor(private readonly doc: Doc) {
    // Only local edits are tracked. One step lasts until `begin`, however slowly someone drags or types.
    this.history = new UndoManager(Object.values(canvasMaps(doc)), { captureTimeout: Number.POSITIVE_INFINITY });
    this.read = contentReader(doc);
    doc.on("update", (_update, _origin, _doc, { local }) => {
      if (local) this.refresh();
      // An agent may send thousands of edits in a row.
      else this.frame ||= requestAnimationFrame(() => this.refresh());
    });
    this.refresh();
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };

  readonly getSnapshot = (): BoardState => this.state;

  /** Starts the next step that Undo takes back. */
  readonly begin = (): void => {
    this.isTouched = true;
    this.history.stopCapturing();
  };

  add(kind: ShapeKind, near: XYPosition): CanvasShape {
    this.begin();
    const shape = addShape(this.doc, { kind, near: { x: Math.round(near.x), y: Math.round(near.y) } });
    this.focus(nodeId(shape.id), true);
    return shape;
  }

  edit(id: string): void {
    this.begin();
    this.focus(id, true);
  }

  stopEditing(id: string): void {
    if (this.editing !== id) return;
    this.editing = undefined;
    this.refresh();
  }

  /** Does nothing to a shape that someone has just removed. */
  change(id: string, changes: ShapeChanges, frame: Partial<ShapeFrame> = {}): void {
    const shapeId = canvasIdOf(id);
    if (readShape(this.doc, shapeId)) changeShape(this.doc, shapeId, { ...changes, ...wholeFrame(frame) });
  }

  relabel(id: string, label: string): void {
    const arrowId = canvasIdOf(id);
    if (readArrow(this.doc, arrowId)) changeArrow(this.doc, arrowId, { label });
  }

  changeSelected(changesOf: (shape: CanvasShape) => [ShapeChanges, Partial<ShapeFrame>?]): void {
    this.begin();
    this.doc.transact(() => {
      for (const { id, selected, data } of this.state.nodes) if (selected) this.change(id, ...changesOf(data.shape));
    });
  }

  removeSelected(): void {
    this.begin();
    removeFromCanvas(this.doc, [...this.selected].map(canvasIdOf));
  }

  connectFrom(id: string | undefined): void {
    this.connectingFrom = id;
    this.refresh();
  }

  connect(source: string, target: string): void {
    const [from, to] = [canvasIdOf(source), canvasIdOf(target)];
    this.connectFrom(undefined);
    if (from === to || !readShape(this.doc, from) || !readShape(this.doc, to)) return;
    this.begin();
    this.focus(edgeId(connectShapes(this.doc, { from, to }).id), false);
  }

  travel(direction: "undo" | "redo"): void {
    this.editing = undefined;
    this.history[direction]();
    this.begin();
    this.refresh();
  }

  /** Takes what React Flow reports: selecting, dragging, resizing and the arrow keys. */
  readonly apply = (changes: Iterable<NodeChange | EdgeChange>): void => {
    let hasSelected = false;
    this.doc.transact(() => {
      for (const change of changes) {
        if (change.type === "position") this.change(change.id, {}, change.position);
        else if (change.type === "dimensions" && change.resizing) this.change(change.id, {}, change.dimensions);
        else if (change.type === "select") {
          this.selected[change.selected ? "add" : "delete"](change.id);
          hasSelected = true;
        }
      }
    });
    if (hasSelected) this.refresh();
  };

  private focus(id: string, isEditing: boolean): void {
    this.selected = new Set([id]);
    this.editing = isEditing ? id : undefined;
    this.connectingFrom = undefined;
    this.refresh();
  }

  private refresh(): void {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    const { selected, editing, history } = this;
    const elements = flowElements(this.read(), { selected, editing }, this.state);
    // What has been removed must not come back selected, or with its editor open.
    const present = new Set([...elements.nodes, ...elements.edges].map(({ id }) => id));
    this.selected = new Set([...selected].filter((id) => present.has(id)));
    if (!present.has(editing ?? "")) this.editing = undefined;
    if (!present.has(this.connectingFrom ?? "")) this.connectingFrom = undefined;
    this.state = {
      ...elements,
      connectingFrom: this.connectingFrom,
      canUndo: history.canUndo(),
      canRedo: history.canRedo(),
    };
    for (const listener of this.listeners) listener();
  }
}

export const BoardContext = createContext<Board | undefined>(undefined);

export const useBoard = (): Board => use(BoardContext) as Board;
