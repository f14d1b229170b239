// React Flow gives a finger on a shape to that shape, so its own pinch works only between shapes.

import { type XYPosition as Point, useReactFlow } from "@xyflow/react";
import { type RefObject, useEffect } from "react";
import type { Board } from "./board.js";
import { ZOOM_RANGE } from "./use-camera.js";

/** Two fingers zoom and pan, wherever on the canvas they land. */
export function usePinch(board: Board, pane: RefObject<HTMLElement | null>): void {
  const flow = useReactFlow();
  useEffect(() => {
    const element = pane.current as HTMLElement;
    /** The point of the canvas that stays between the fingers, and the zoom for each pixel between them. */
    let pinch: { anchor: Point; zoomPerPixel: number } | undefined;

    function onTouch(event: TouchEvent): void {
      const [a, b] = event.touches;
      if (event.type === "touchstart" && !b) pinch = undefined;
      if (!pinch && !b) return;
      // Until every finger has lifted, none drags a shape.
      event.stopPropagation();
      if (event.cancelable) event.preventDefault();
      if (!a || !b) return;
      const middle = { x: (a.clientX + b.clientX) / 2, y: (a.clientY + b.clientY) / 2 };
      const spread = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
      if (!pinch || event.type === "touchstart")
        pinch = { anchor: flow.screenToFlowPosition(middle), zoomPerPixel: flow.getZoom() / spread };
      const zoom = Math.min(ZOOM_RANGE.max, Math.max(ZOOM_RANGE.min, spread * pinch.zoomPerPixel));
      const { left, top } = element.getBoundingClientRect();
      const { x, y } = pinch.anchor;
      board.isTouched = true;
      void flow.setViewport({ x: middle.x - left - x * zoom, y: middle.y - top - y * zoom, zoom });
    }

    const listening = new AbortController();
    const options = { capture: true, passive: false, signal: listening.signal };
    for (const type of ["touchstart", "touchmove"] as const) element.addEventListener(type, onTouch, options);
    return () => listening.abort();
  }, [board, pane, flow]);
}
