// The canvas's keys. React Flow adds its own: Space selects, and the arrow keys move what is selected.

import type { KeyboardEvent } from "react";
import type { Board } from "./board.js";

const RESIZE_STEP = 20;
const DIRECTIONS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** What screen readers say of a shape, and of an arrow. */
export const KEY_HELP = {
  shape:
    "Enter edits and Space selects. When selected, the arrow keys move it, Alt with an arrow key resizes it, and Delete removes it.",
  arrow: "Enter edits the label and Space selects. When selected, Delete removes it.",
};

function commandFor(board: Board, event: KeyboardEvent<HTMLElement>): (() => void) | undefined {
  const { key, altKey, shiftKey, currentTarget: pane } = event;
  const { connectingFrom } = board.getSnapshot();
  const focused = (event.target as HTMLElement).dataset.id;
  const letter = event.ctrlKey || event.metaKey ? key.toLowerCase() : undefined;
  const direction = DIRECTIONS[key];
  // The element that has the focus may be about to go, and the focus must stay in the pane.
  const inPane = (command: () => void) => (): void => {
    pane.focus();
    command();
  };

  if (letter === "z" || letter === "y")
    return inPane(() => board.stepHistory(letter === "y" || shiftKey ? "redo" : "undo"));
  if (letter === "a") return () => board.selectAll();
  if (letter === "d") return inPane(() => board.duplicateSelected());
  if (key === "Delete" || key === "Backspace") return inPane(() => board.removeSelected());
  if (connectingFrom && key === "Escape") return () => board.connectFrom(undefined);
  if (connectingFrom && focused && (key === "Enter" || key === " "))
    return () => board.connect(connectingFrom, focused);
  if (focused && key === "Enter") return () => board.edit(focused);
  if (!direction) return undefined;
  board.begin();
  if (!altKey) return undefined;
  return () =>
    board.changeSelected(({ width, height }) => [
      {},
      { width: width + direction[0] * RESIZE_STEP, height: height + direction[1] * RESIZE_STEP },
    ]);
}

/** For the capture phase of the pane, so that keys pressed elsewhere in the console never change the drawing. */
export function onBoardKey(board: Board, event: KeyboardEvent<HTMLElement>): void {
  const hasOwnKeys = (event.target as Element).closest("textarea, [role=menu]");
  const command = hasOwnKeys ? undefined : commandFor(board, event);
  if (!command) return;
  event.preventDefault();
  event.stopPropagation();
  command();
}
