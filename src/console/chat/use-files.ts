import { useEffect, useEffectEvent, useState } from "react";
import { LIMITS } from "../../client/index.js";
import { formatBytes } from "../controls/file-view.js";
import { draftFiles } from "./draft.js";

interface Files {
  files: File[];
  /** Why a file was left out. */
  refusal?: string;
  /** Whether files are being dragged over the page. */
  isDragging: boolean;
  add(files: Iterable<File>): void;
  keep(files: File[]): void;
}

/** The files that wait to go with the next prompt. They can be dropped anywhere on the page. */
export function useFiles(place: string): Files {
  const [state, setState] = useState<Pick<Files, "files" | "refusal">>({ files: draftFiles.get(place) ?? [] });
  const [isDragging, setDragging] = useState(false);

  function keep(files: File[], refusal?: string): void {
    draftFiles.set(place, files);
    setState({ files, refusal });
  }

  function add(more: Iterable<File>): void {
    const files = [...state.files];
    let refusal: string | undefined;
    for (const file of more) {
      if (file.size > LIMITS.attachmentBytes) {
        refusal = `The file ${file.name} is too large: the limit is ${formatBytes(LIMITS.attachmentBytes)}.`;
      } else if (files.length >= LIMITS.attachmentsPerPrompt) {
        refusal = `A prompt can carry ${LIMITS.attachmentsPerPrompt} files at most.`;
      } else files.push(file);
    }
    keep(files, refusal);
  }

  const onDrag = useEffectEvent((event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setDragging(event.type === "dragover");
    if (event.type === "drop") add(event.dataTransfer.files);
  });
  useEffect(() => {
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, onDrag, { signal: listening.signal });
    return () => listening.abort();
  }, []);

  return { ...state, isDragging, add, keep };
}
