// Decides which part of the canvas is in view.

import { type XYPosition as Point, useReactFlow, useViewportStore } from "@xyflow/react";
import { type RefObject, useEffect, useEffectEvent, useSyncExternalStore } from "react";
import { boundsOf, type ShapeFrame } from "../../client/index.js";
import { labelFrame } from "./arrow-layout.js";
import type { Board, BoardState } from "./board.js";
import { sharedArea } from "./geometry.js";

export const ZOOM_RANGE = { min: 0.1, max: 2 };
/** At this zoom the canvas's 14 px text is 12 px. */
const READABLE_ZOOM = 0.86;
/** Keeps the drawing clear of the toolbars. */
const MARGIN = { x: 16, y: 68 };
/** In a view lower than this, such as above a phone's keyboard, editing hides the toolbars. */
const LOW_VIEW = 300;
const LABEL_EDITOR = { width: 180, height: 40 };

export interface Camera {
  /** Whether the toolbars would cover the text that is being edited. */
  needsAllRoom: boolean;
  /** The point of the canvas in the middle of the view. */
  centre(): Point;
  /** Moves the view only if these frames are not wholly in it. */
  reveal(frames: ShapeFrame[]): void;
  showEverything(): void;
}

function onVisualViewport(listener: () => void): () => void {
  const listening = new AbortController();
  for (const type of ["resize", "scroll"]) visualViewport?.addEventListener(type, listener, listening);
  return () => listening.abort();
}

/** Safari lays its keyboard over the page, so only the visual viewport tells where that starts. */
const visibleBottom = (): number => (visualViewport ? visualViewport.offsetTop + visualViewport.height : innerHeight);

function editedFrame({ nodes, edges }: BoardState): ShapeFrame | undefined {
  const shape = nodes.find(({ data }) => data.editing)?.data.shape;
  const label = edges.find(({ data }) => data?.editing)?.data?.placed.labelAt;
  const { width, height } = LABEL_EDITOR;
  return shape ?? (label && { x: label.x - width / 2, y: label.y - height / 2, width, height });
}

/** Around all shapes and labels, unless there are none. */
function drawingBounds({ nodes, edges }: BoardState): ShapeFrame | undefined {
  const labels = edges.flatMap(({ data }) => (data ? labelFrame(data.placed.arrow.label, data.placed.labelAt) : []));
  return nodes.length > 0 ? boundsOf([...nodes.map(({ data }) => data.shape), ...labels]) : undefined;
}

/** Where a reader starts: the topmost shape to which no arrow points, or else the topmost of all. */
function firstShape({ nodes, edges }: BoardState): ShapeFrame {
  const shapes = nodes.map(({ data }) => data.shape);
  const targets = new Set(edges.map(({ data }) => data?.placed.to));
  const sources = shapes.filter((shape) => !targets.has(shape));
  return (sources.length > 0 ? sources : shapes).reduce((a, b) => ((b.y - a.y || b.x - a.x) < 0 ? b : a));
}

/** Follows the drawing until the person takes over, and keeps the text that they edit in sight. */
export function useCamera(board: Board, state: BoardState, pane: RefObject<HTMLElement | null>): Camera {
  const flow = useReactFlow();
  const width = useViewportStore((view) => view.width);
  const paneHeight = useViewportStore((view) => view.height);
  const bottom = useSyncExternalStore(onVisualViewport, visibleBottom);
  const height = Math.min(paneHeight, bottom - (pane.current?.getBoundingClientRect().top ?? 0));
  const edited = editedFrame(state);
  const needsAllRoom = edited !== undefined && height < LOW_VIEW;
  const top = needsAllRoom ? MARGIN.x : MARGIN.y;
  /** The part of the pane that nothing covers. No toolbar is at the bottom while a text is edited. */
  const clear = { x: MARGIN.x, y: top, width: width - 2 * MARGIN.x, height: height - top - (edited ? MARGIN.x : top) };

  const zoomToFit = (frame: ShapeFrame): number => Math.min(1, clear.width / frame.width, clear.height / frame.height);

  function isInView(frame: ShapeFrame): boolean {
    const { x, y, zoom } = flow.getViewport();
    const shown = {
      x: x + frame.x * zoom,
      y: y + frame.y * zoom,
      width: frame.width * zoom,
      height: frame.height * zoom,
    };
    return sharedArea(shown, clear) >= shown.width * shown.height - 1;
  }

  /** Centres `frame`. In a direction in which it is too large, the view goes as near to `start` as its edges allow. */
  function show(frame: ShapeFrame, zoom: number, start = frame): void {
    function offset(axis: "x" | "y", size: "width" | "height"): number {
      const centred = (part: ShapeFrame): number =>
        clear[axis] + clear[size] / 2 - (part[axis] + part[size] / 2) * zoom;
      const slack = Math.max(0, frame[size] * zoom - clear[size]) / 2;
      const wanted = Math.max(centred(start), clear[axis] - start[axis] * zoom);
      return Math.min(centred(frame) + slack, Math.max(centred(frame) - slack, wanted));
    }
    void flow.setViewport({ x: offset("x", "width"), y: offset("y", "height"), zoom });
  }

  const followDrawing = useEffectEvent((drawing: BoardState) => {
    const bounds = !board.isTouched && drawingBounds(drawing);
    if (bounds) show(bounds, Math.max(READABLE_ZOOM, zoomToFit(bounds)), firstShape(drawing));
  });

  const followEditor = useEffectEvent((frame: ShapeFrame) => {
    let { zoom } = flow.getViewport();
    if (zoom < READABLE_ZOOM || !isInView(frame)) {
      zoom = Math.min(clear.width / frame.width, Math.max(READABLE_ZOOM, zoomToFit(frame)));
      show(frame, zoom);
    }
    // The editor of a shape that is taller than the view scrolls, so that its caret stays in sight.
    pane.current?.style.setProperty("--editor-height", `${clear.height / zoom}px`);
  });

  useEffect(() => {
    if (width > 0 && height > 0) followDrawing(state);
  }, [state, width, height]);

  useEffect(() => {
    if (edited && width > 0 && height > 0) followEditor(edited);
  }, [edited, width, height]);

  return {
    needsAllRoom,
    centre() {
      const { x, y, zoom } = flow.getViewport();
      return { x: (width / 2 - x) / zoom, y: (height / 2 - y) / zoom };
    },
    reveal(frames) {
      if (frames.length > 0 && !isInView(boundsOf(frames))) show(boundsOf(frames), flow.getZoom());
    },
    showEverything() {
      board.isTouched = true;
      const bounds = drawingBounds(state);
      if (bounds) show(bounds, Math.max(ZOOM_RANGE.min, zoomToFit(bounds)));
    },
  };
}
