// Keeps a text field and a text on the canvas equal while several people type.

import { simpleDiffString, simpleDiffStringWithCursor } from "lib0/diff";
import type { Doc } from "yjs";

export interface SharedText {
  /** `undefined` once its shape or arrow is gone. */
  read(): string | undefined;
  write(text: string, field: HTMLTextAreaElement): void;
}

/** Where a position in `before` is in `after`. */
function follow(position: number, before: string, after: string): number {
  const { index, remove, insert } = simpleDiffString(before, after);
  return position <= index ? position : Math.max(index, position - remove) + insert.length;
}

/** Returns the function that ends the binding. */
export function bindText(field: HTMLTextAreaElement, doc: Doc, { read, write }: SharedText): () => void {
  /** The canvas's text and the field's, each as last seen. They differ only while an input method is composing. */
  let stored = read() ?? "";
  let shown = stored;
  /** How much further on in `stored` than in `shown` the composition is. */
  let shift = 0;
  let isComposing = false;

  function show(): void {
    if (shown === stored) return;
    const { value, selectionStart, selectionEnd, selectionDirection, scrollTop } = field;
    field.value = stored;
    const moved = (position: number): number => (shift ? position + shift : follow(position, value, field.value));
    field.setSelectionRange(moved(selectionStart), moved(selectionEnd), selectionDirection);
    field.scrollTop = scrollTop;
    shown = stored;
    shift = 0;
  }

  function onUpdate(): void {
    const before = stored;
    stored = read() ?? before;
    // Setting a field's value would break off a composition.
    if (isComposing) shift = follow(field.selectionEnd + shift, before, stored) - field.selectionEnd;
    else show();
  }

  function onInput(): void {
    if (shown === stored) stored = field.value;
    else {
      const { index, remove, insert } = simpleDiffStringWithCursor(shown, field.value, field.selectionEnd);
      const start = Math.max(0, index + shift);
      const isStillThere = stored.startsWith(shown.slice(index, index + remove), start);
      stored = stored.slice(0, start) + insert + stored.slice(isStillThere ? start + remove : start);
    }
    shown = field.value;
    // A write may take two updates, and the first still has the old text.
    doc.off("update", onUpdate);
    write(stored, field);
    doc.on("update", onUpdate);
  }

  field.value = stored;
  const binding = new AbortController();
  const on = (type: string, listener: () => void): void => field.addEventListener(type, listener, binding);
  on("input", onInput);
  on("compositionstart", () => {
    isComposing = true;
  });
  on("compositionend", () => {
    isComposing = false;
    show();
  });
  doc.on("update", onUpdate);
  return () => {
    binding.abort();
    doc.off("update", onUpdate);
  };
}
