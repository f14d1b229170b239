import { type ReactNode, useCallback } from "react";
import { isSummary } from "../../client/index.js";
import { FileView } from "../controls/file-view.js";
import { fieldsOf, textOf } from "./part-fields.js";
import { useLoadParts } from "./whole-parts.js";

/** A file that an agent has put into a `data:` URL. The URL itself is never given to the browser. */
export function InlineFile({ part, name }: { part: unknown; name: string }): ReactNode {
  const loadParts = useLoadParts();
  const url = textOf(fieldsOf(part).url);
  const start = url.indexOf(",") + 1;
  const [mimeType = "", ...options] = url.slice("data:".length, Math.min(start - 1, 300)).split(";");
  const isBase64 = options.includes("base64");
  const load = useCallback(async () => {
    const [whole] = await loadParts([part]);
    const data = textOf(fieldsOf(whole).url).slice(start);
    return new Blob([isBase64 ? decodeBase64(data) : decodeURIComponent(data)]);
  }, [loadParts, part, start, isBase64]);
  const size = Math.floor(((isSummary(part) ? part.omitted.bytes : url.length) - start) * (isBase64 ? 3 / 4 : 1));
  return <FileView name={name} mimeType={mimeType} size={size} load={load} />;
}

function decodeBase64(data: string): Uint8Array<ArrayBuffer> {
  const text = atob(data);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}
