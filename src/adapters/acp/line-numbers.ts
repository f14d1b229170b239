// Where in its file a diff begins. ACP's diffs are often excerpts, and do not say.

import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Diff, ToolCallLocation } from "@agentclientprotocol/sdk";

/** The file is read at once, since the agent is about to change it. So a large one is left alone. */
const MAX_FILE_BYTES = 8 * 1024 * 1024;

export interface NumberedDiff extends Diff {
  oldStart?: number;
  newStart?: number;
}

const breaksIn = (text: string): number => text.split("\n").length - 1;

/** Numbers the diffs of one call, which may or may not have been made yet. Without `cwd`, no file is read. */
export function numberDiffs(diffs: Diff[], locations: ToolCallLocation[], cwd: string | undefined): NumberedDiff[] {
  /** Each file's text, and how many lines the diffs so far add to it. */
  const files = new Map<string, { text: string; shift: number }>();
  return diffs.map((diff, index) => {
    const { path, oldText, newText } = diff;
    if (oldText == null) return diff;
    const file = files.get(path) ?? { text: cwd ? textOfFile(resolve(cwd, path)) : "", shift: 0 };
    const { shift } = file;
    files.set(path, { ...file, shift: shift + breaksIn(newText) - breaksIn(oldText) });
    const location = locations.length === diffs.length ? locations[index] : undefined;
    const stated = location?.path === path ? (location.line ?? undefined) : undefined;

    // The longer text is tried first, since it may hold the shorter one.
    const sides = [
      { text: oldText, toNew: shift },
      { text: newText, toNew: 0 },
    ].sort((a, b) => b.text.length - a.text.length);
    const side = sides.find(({ text }) => text !== "" && file.text.includes(text));
    const line = side && onlyLineOf(side.text, file.text);
    // A line within the texts may be that of the change in a whole file, and not that of an excerpt.
    const isExcerpt = stated !== undefined && stated > breaksIn(newText) + 1;
    const newStart = side && line ? line + side.toNew : isExcerpt ? stated : undefined;
    return newStart === undefined || newStart <= shift ? diff : { ...diff, oldStart: newStart - shift, newStart };
  });
}

function onlyLineOf(excerpt: string, text: string): number | undefined {
  const at = text.indexOf(excerpt);
  return text.includes(excerpt, at + 1) ? undefined : breaksIn(text.slice(0, at)) + 1;
}

function textOfFile(path: string): string {
  try {
    const stats = statSync(path);
    return stats.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(path, "utf8") : "";
  } catch {
    // The agent may work on another machine, or have deleted the file.
    return "";
  }
}
