// Copy, cut and paste. Other programs get the shapes' texts, and a text from them becomes a note.

import { type RefObject, useEffect, useEffectEvent } from "react";
import type { Board } from "./board.js";
import type { Camera } from "./use-camera.js";

const SHAPES_TYPE = "application/x-waggle-canvas+json";

/** Browsers aim these events at the page's selection and not at the focus, so the whole document is heard. */
export function useClipboard(board: Board, pane: RefObject<HTMLElement | null>, camera: Camera): void {
  const onClipboard = useEffectEvent((event: ClipboardEvent) => {
    const { type, clipboardData: data } = event;
    const focused = document.activeElement;
    if (!data || !pane.current?.contains(focused) || focused instanceof HTMLTextAreaElement) return;
    if (type === "paste") {
      const [json, text] = [data.getData(SHAPES_TYPE), data.getData("text/plain")];
      if (json) camera.reveal(board.insert(JSON.parse(json), camera.centre()));
      else if (text) camera.reveal([board.add("note", camera.centre(), text.replaceAll("\r\n", "\n"))]);
    } else {
      const content = board.selection();
      if (content.shapes.length === 0) return;
      data.setData(SHAPES_TYPE, JSON.stringify(content));
      data.setData("text/plain", content.shapes.map(({ text }) => text).join("\n\n"));
      if (type === "cut") {
        pane.current.focus();
        board.removeSelected();
      }
    }
    event.preventDefault();
  });

  useEffect(() => {
    const listening = new AbortController();
    for (const type of ["copy", "cut", "paste"] as const) document.addEventListener(type, onClipboard, listening);
    return () => listening.abort();
  }, []);
}
