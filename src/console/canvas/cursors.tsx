// Other people's pointers, and this person's own on its way to them.

import { useReactFlow, useViewport, ViewportPortal } from "@xyflow/react";
import { MousePointer2 } from "lucide-react";
import { type PointerEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { type Canvas, SHAPE_COLORS } from "../../client/index.js";

const SEND_INTERVAL_MS = 50;
const CURSOR_COLORS = SHAPE_COLORS.filter((color) => color !== "gray");

interface Cursor {
  client: number;
  name: string;
  x: number;
  y: number;
}

/** A state is whatever JSON its peer has sent. */
function cursorsOf({ awareness }: Canvas): Cursor[] {
  return [...awareness.getStates()].flatMap(([client, { cursor, user }]) => {
    if (client === awareness.clientID || !Number.isFinite(cursor?.x) || !Number.isFinite(cursor?.y)) return [];
    return {
      client,
      name: typeof user?.name === "string" ? user.name.slice(0, 40) : "Guest",
      x: cursor.x,
      y: cursor.y,
    };
  });
}

export function Cursors({ canvas }: { canvas: Canvas }): ReactNode {
  const [cursors, setCursors] = useState<Cursor[]>([]);
  const { zoom } = useViewport();
  useEffect(() => {
    const update = (): void => setCursors(cursorsOf(canvas));
    update();
    canvas.awareness.on("change", update);
    return () => canvas.awareness.off("change", update);
  }, [canvas]);
  return (
    <ViewportPortal>
      {cursors.map(({ client, name, x, y }) => (
        <div
          key={client}
          className="canvas-cursor"
          data-color={CURSOR_COLORS[client % CURSOR_COLORS.length]}
          style={{ translate: `${x}px ${y}px`, scale: 1 / zoom }}
          aria-hidden
        >
          <MousePointer2 />
          <span>{name}</span>
        </div>
      ))}
    </ViewportPortal>
  );
}

/** Handlers for the element over which the pointer is shared. */
export function useSharedPointer({
  awareness,
}: Canvas): Record<"onPointerMove" | "onPointerLeave", (event: PointerEvent) => void> {
  const flow = useReactFlow();
  const waiting = useRef<{ cursor: { x: number; y: number } | null }>(undefined);
  function share(cursor: { x: number; y: number } | null): void {
    if (!waiting.current) {
      setTimeout(() => {
        awareness.setLocalStateField("cursor", waiting.current?.cursor);
        waiting.current = undefined;
      }, SEND_INTERVAL_MS);
    }
    waiting.current = { cursor };
  }
  return {
    onPointerMove: ({ clientX, clientY }) => share(flow.screenToFlowPosition({ x: clientX, y: clientY })),
    onPointerLeave: () => share(null),
  };
}
