import { Maximize2, Minimize2 } from "lucide-react";
import { type KeyboardEvent, type PointerEvent, type ReactNode, useState } from "react";
import { IconButton } from "../controls/button.js";
import "./side-pane.css";

const WIDTH_KEY = "waggle.pane-width";
/** In percent of the room that the pane shares with the chat. */
const WIDTH = { least: 25, usual: 56, most: 75 };
const KEY_STEPS: Record<string, number> = { ArrowLeft: 5, ArrowRight: -5 };

const clamped = (width: number): number => Math.min(WIDTH.most, Math.max(WIDTH.least, width));

/** The pane beside the chat. Its left edge can be dragged, and it can fill the window. */
export function SidePane({ label, children }: { label: string; children: ReactNode }): ReactNode {
  const [width, setWidth] = useState(() => clamped(Number(localStorage.getItem(WIDTH_KEY)) || WIDTH.usual));
  const [fillsWindow, setFillsWindow] = useState(false);

  function resize(next: number): void {
    setWidth(clamped(next));
    localStorage.setItem(WIDTH_KEY, String(next));
  }

  function onPointerMove({ currentTarget: edge, pointerId, clientX }: PointerEvent): void {
    const room = edge.closest(".room-body")?.getBoundingClientRect();
    if (room && edge.hasPointerCapture(pointerId)) resize((100 * (room.right - clientX)) / room.width);
  }

  function onKeyDown({ key }: KeyboardEvent): void {
    if (KEY_STEPS[key]) resize(width + KEY_STEPS[key]);
  }

  return (
    <section className="side-pane" aria-label={label} data-fills-window={fillsWindow} style={{ width: `${width}%` }}>
      <hr
        tabIndex={0}
        aria-label="Pane width"
        aria-orientation="vertical"
        aria-valuemin={WIDTH.least}
        aria-valuemax={WIDTH.most}
        aria-valuenow={Math.round(width)}
        onPointerDown={({ currentTarget, pointerId }) => currentTarget.setPointerCapture(pointerId)}
        onPointerMove={onPointerMove}
        onDoubleClick={() => resize(WIDTH.usual)}
        onKeyDown={onKeyDown}
        // Dragging the edge must neither select text nor take the keyboard from the terminal.
        onMouseDown={(event) => event.preventDefault()}
      />
      <header>
        {label}
        <IconButton
          icon={fillsWindow ? Minimize2 : Maximize2}
          label={fillsWindow ? "Show the chat again" : "Fill the window"}
          onClick={() => setFillsWindow(!fillsWindow)}
          onMouseDown={(event) => event.preventDefault()}
        />
      </header>
      {children}
    </section>
  );
}
