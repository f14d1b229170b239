import { useEffect, useEffectEvent, useState } from "react";
import { LIMITS } from "../../client/index.js";
import { formatBytes } from "../controls/file-view.js";
import { keepDraftFiles, readDraftFiles, restoreDraftFiles } from "./draft.js";

interface Files {
  files: File[];
  /** Why a file was left out. */
  refusal?: string;
  /** Whether files are being dragged over the page. */
  isDragging: boolean;
  /** Takes picked files, or those of a drop or a paste. */
  add(source: FileList | DataTransfer): void;
  keep(files: File[]): void;
}

/** The files that wait to go with the next prompt. They can be dropped anywhere on the page. */
export function useFiles(place: string): Files {
  const [state, setState] = useState<Pick<Files, "files" | "refusal">>({ files: readDraftFiles(place) });
  const [isDragging, setDragging] = useState(false);
  useEffect(() => {
    let isCurrent = true;
    void restoreDraftFiles(place).then(
      () => isCurrent && setState((now) => ({ ...now, files: readDraftFiles(place) })),
    );
    return () => {
      isCurrent = false;
    };
  }, [place]);

  function keep(files: File[], refusal?: string): void {
    keepDraftFiles(place, files);
    setState({ files, refusal });
  }

  function add(source: FileList | DataTransfer): void {
    const files = [...state.files];
    let refusal: string | undefined;
    const isTransfer = source instanceof DataTransfer;
    const entries = isTransfer ? [...source.items].map((item) => item.webkitGetAsEntry()) : [];
    for (const file of isTransfer ? source.files : source) {
      if (entries.some((entry) => entry?.isDirectory && entry.name === file.name)) {
        refusal = `The folder ${file.name} cannot be attached. Attach the files in it, or an archive of it.`;
      } else if (file.size > LIMITS.attachmentBytes) {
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
    if (event.type === "drop") add(event.dataTransfer);
  });
  useEffect(() => {
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, onDrag, { signal: listening.signal });
    return () => listening.abort();
  }, []);

  return { ...state, isDragging, add, keep };
}
