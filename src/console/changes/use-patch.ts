import { useEffect, useMemo, useState } from "react";
import { type ChangedFile, type Client, type FileDiff, messageOf } from "../../client/index.js";
import { type Hunk, type Line, linesOf } from "../parts/diff-lines.js";

/** The last hunk may go on in a page that has not been read, which a parser of whole patches would refuse. */
function hunksOf(patch: string): Hunk[] {
  const hunks: Hunk[] = [];
  for (const line of patch.split("\n")) {
    const [, oldStart, newStart] = /^@@ -(\d+)\S* \+(\d+)/.exec(line) ?? [];
    if (oldStart) hunks.push({ oldStart: Number(oldStart), newStart: Number(newStart), lines: [] });
    else if (line) hunks.at(-1)?.lines.push(line);
  }
  return hunks;
}

interface Patch {
  /** Those of the file's last version stay until the new ones have come. */
  lines?: Line[];
  problem?: string;
  hasMore: boolean;
  /** Reads the next page, or tries again. */
  readOn(): void;
}

/** One file's diff, which follows the file. Nothing is read until it `isWanted`. */
export function usePatch(client: Client, conversationId: string, file: ChangedFile, isWanted: boolean): Patch {
  const { path, oldPath, version } = file;
  const [wanted, setWanted] = useState({ pageCount: 1 });
  const [read, setRead] = useState<{ version?: string; pages: FileDiff[]; problem?: string }>({ pages: [] });
  useEffect(() => {
    if (!isWanted) return;
    const reading = new AbortController();
    const { signal } = reading;
    const pages = read.version === version ? [...read.pages] : [];
    async function readPages(): Promise<void> {
      while (pages.length === 0 || (pages.length < wanted.pageCount && pages.at(-1)?.nextCursor)) {
        const cursor = pages.at(-1)?.nextCursor;
        pages.push(await client.getFileDiff(conversationId, { path, oldPath }, { cursor, signal }));
      }
      setRead({ version, pages });
    }
    readPages().catch((error: unknown) => signal.aborted || setRead((now) => ({ ...now, problem: messageOf(error) })));
    return () => reading.abort();
  }, [client, conversationId, path, oldPath, version, isWanted, wanted]);
  const { pages, problem } = read;
  const lines = useMemo(
    () => (pages.length > 0 ? linesOf(hunksOf(pages.map(({ patch }) => patch).join(""))) : undefined),
    [pages],
  );
  return {
    lines,
    problem,
    hasMore: pages.at(-1)?.nextCursor !== undefined,
    readOn: () => setWanted({ pageCount: pages.length + 1 }),
  };
}
