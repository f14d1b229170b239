// What the canvas pane shows and does. The Y.Doc is the only copy of the drawing; this adds selection and undo.

import type { EdgeChange, NodeChange, Viewport, XYPosition } from "@xyflow/react";
import { createContext, use } from "react";
import { type Doc, UndoManager } from "yjs";
import {
  addShape,
  arrangeCanvas,
  boundsOf,
  type CanvasArrow,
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

/** How far a copy is from what it would otherwise hide. */
const COPY_OFFSET = 24;

/** Whole pixels, within the range that a canvas allows. */
function validFrame(frame: Partial<ShapeFrame>): Partial<ShapeFrame> {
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
  /** Where the person left the view. */
  viewport: Viewport | undefined;
  private readonly history: UndoManager;
  private readonly listeners = new Set<() => void>();
  private readonly read: () => CanvasContent;
  private animationFrame = 0;
  private selected = new Set<string>();
  private editing: string | undefined;
  private connectingFrom: string | undefined;
  private state: BoardState = { nodes: [], edges: [], canUndo: false, canRedo: false };

  /** It lives as long as `doc`. */
  constructor(readonly doc: Doc) {
    // Only local edits are tracked. One step lasts until `begin`, however slowly someone drags or types.
    this.history = new UndoManager(Object.values(canvasMaps(doc)), { captureTimeout: Number.POSITIVE_INFINITY });
    this.read = contentReader(doc);
    doc.on("update", (_update, _origin, _doc, { local }) => {
      if (local) this.refresh();
      // An agent may send thousands of edits in a row.
      else this.animationFrame ||= requestAnimationFrame(() => this.refresh());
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

  shape(id: string): CanvasShape | undefined {
    return readShape(this.doc, canvasIdOf(id));
  }

  arrow(id: string): CanvasArrow | undefined {
    return readArrow(this.doc, canvasIdOf(id));
  }

  /** Adds a shape in free space near `centre`. Without a text, its editor opens. */
  add(kind: ShapeKind, centre: XYPosition, text?: string): CanvasShape {
    this.begin();
    const near = validFrame({ x: centre.x - 100, y: centre.y - 100 }) as XYPosition;
    const shape = addShape(this.doc, { kind, text, near });
    this.select([nodeId(shape.id)], text === undefined);
    return shape;
  }

  /** The selected shapes, and the arrows between them. */
  selection(): CanvasContent {
    const { shapes, arrows } = this.read();
    const isSelected = (id: string): boolean => this.selected.has(nodeId(id));
    return {
      shapes: shapes.filter(({ id }) => isSelected(id)),
      arrows: arrows.filter(({ from, to }) => isSelected(from) && isSelected(to)),
    };
  }

  /** Adds copies around `centre`, or else beside the originals, and selects them. */
  insert({ shapes, arrows }: CanvasContent, centre?: XYPosition): CanvasShape[] {
    if (shapes.length === 0) return [];
    const { x, y, width, height } = boundsOf(shapes);
    let [dx, dy] = centre ? [centre.x - x - width / 2, centre.y - y - height / 2] : [0, 0];
    const placeOf = (shape: ShapeFrame): Partial<ShapeFrame> => validFrame({ x: shape.x + dx, y: shape.y + dy });
    const taken = new Set(this.read().shapes.map(({ x, y }) => `${x},${y}`));
    const hidesOne = (): boolean => shapes.map(placeOf).some(({ x, y }) => taken.has(`${x},${y}`));
    for (let tries = taken.size; tries > 0 && hidesOne(); tries--) [dx, dy] = [dx + COPY_OFFSET, dy + COPY_OFFSET];

    this.begin();
    const copies = new Map<string, CanvasShape>();
    const copyOf = (id: string): string => copies.get(id)?.id ?? id;
    this.doc.transact(() => {
      for (const { id, ...shape } of shapes) copies.set(id, addShape(this.doc, { ...shape, ...placeOf(shape) }));
      for (const [index, { from, to, label }] of arrows.entries())
        connectShapes(this.doc, { id: `${copyOf(from)}-${index}`, from: copyOf(from), to: copyOf(to), label });
    });
    this.select([...copies.values()].map(({ id }) => nodeId(id)));
    return [...copies.values()];
  }

  duplicateSelected(): void {
    this.insert(this.selection());
  }

  selectAll(): void {
    this.select([...this.state.nodes, ...this.state.edges].map(({ id }) => id));
  }

  async arrange(): Promise<void> {
    if (this.state.edges.length === 0) throw new Error("only shapes that arrows join can be arranged");
    this.begin();
    await arrangeCanvas(this.doc);
    this.isTouched = false;
    this.refresh();
  }

  edit(id: string): void {
    this.begin();
    this.select([id], true);
  }

  stopEditing(id = this.editing): void {
    if (this.editing !== id) return;
    this.editing = undefined;
    this.refresh();
  }

  /** Does nothing to a shape that someone has just removed. */
  change(id: string, changes: ShapeChanges, frame: Partial<ShapeFrame> = {}): void {
    if (this.shape(id)) changeShape(this.doc, canvasIdOf(id), { ...changes, ...validFrame(frame) });
  }

  relabel(id: string, label: string): void {
    if (this.arrow(id)) changeArrow(this.doc, canvasIdOf(id), { label });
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
    if (from === to || !this.shape(source) || !this.shape(target)) return;
    this.begin();
    const joined = this.read().arrows.find((arrow) => arrow.from === from && arrow.to === to);
    this.select([edgeId((joined ?? connectShapes(this.doc, { from, to })).id)]);
  }

  stepHistory(direction: "undo" | "redo"): void {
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

  private select(ids: string[], isEditing = false): void {
    this.selected = new Set(ids);
    this.editing = isEditing ? ids[0] : undefined;
    this.connectingFrom = undefined;
    this.refresh();
  }

  private refresh(): void {
    cancelAnimationFrame(this.animationFrame);
    this.animationFrame = 0;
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
