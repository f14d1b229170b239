import { type KeyboardEvent, type ReactNode, useEffect, useRef } from "react";
import { isForInputMethod } from "../controls/input-method.js";
import { useBoard } from "./board.js";

interface TextEditorProps {
  /** The node or edge whose text it is. */
  id: string;
  label: string;
  text: string;
  /** Whether Enter ends the edit. Otherwise it starts a line. */
  isOneLine: boolean;
  onInput(field: HTMLTextAreaElement): void;
}

/** Every keystroke goes to the canvas at once, so closing the tab loses nothing. */
export function TextEditor({ id, label, text, isOneLine, onInput }: TextEditorProps): ReactNode {
  const board = useBoard();
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    field.current?.focus({ preventScroll: true });
    field.current?.setSelectionRange(field.current.value.length, field.current.value.length);
  }, []);

  function onKeyDown(event: KeyboardEvent<HTMLTextAreaElement>): void {
    // React passes a portal's events on to the arrow, which would take them as commands.
    event.stopPropagation();
    const confirms = event.key === "Enter" && (event.ctrlKey || event.metaKey || (isOneLine && !event.shiftKey));
    if (isForInputMethod(event) || !(confirms || event.key === "Escape")) return;
    event.preventDefault();
    const owner = event.currentTarget.closest(".react-flow")?.querySelector<HTMLElement>(`[data-id="${id}"]`);
    owner?.focus({ preventScroll: true });
  }

  return (
    <textarea
      ref={field}
      className="canvas-editor nodrag nopan nowheel"
      aria-label={label}
      placeholder={label}
      rows={1}
      defaultValue={text}
      onChange={(event) => onInput(event.currentTarget)}
      onKeyDown={onKeyDown}
      onBlur={() => board.stopEditing(id)}
    />
  );
}
