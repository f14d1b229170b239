import { type KeyboardEvent, type ReactNode, useEffectEvent, useLayoutEffect, useRef } from "react";
import { isForInputMethod } from "../controls/input-method.js";
import { useBoard } from "./board.js";
import { bindText, type SharedText } from "./text-binding.js";

interface TextEditorProps extends SharedText {
  /** The node or edge whose text it is. */
  id: string;
  label: string;
  /** Whether Enter ends the edit. Otherwise it starts a line. */
  isOneLine: boolean;
}

/** Every keystroke goes to the canvas at once, and what others type appears around the caret. */
export function TextEditor({ id, label, isOneLine, ...text }: TextEditorProps): ReactNode {
  const board = useBoard();
  const ref = useRef<HTMLTextAreaElement>(null);
  const read = useEffectEvent(text.read);
  const write = useEffectEvent(text.write);
  useLayoutEffect(() => {
    const field = ref.current as HTMLTextAreaElement;
    const unbind = bindText(field, board.doc, { read, write });
    field.focus({ preventScroll: true });
    field.setSelectionRange(field.value.length, field.value.length);
    field.scrollTop = field.scrollHeight;
    return unbind;
  }, [board]);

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
      ref={ref}
      className="canvas-editor nodrag nopan nowheel"
      aria-label={label}
      placeholder={label}
      rows={1}
      onKeyDown={onKeyDown}
      onBlur={() => board.stopEditing(id)}
    />
  );
}
