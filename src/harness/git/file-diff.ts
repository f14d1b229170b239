import type { FileDiff } from "../../protocol/changes.js";
import { UserFacingError } from "../agent/user-facing-error.js";
import { compare, readRaw, type Subject } from "./comparison.js";

/** Each line of a hunk starts with a sign, so none can be taken for one of these. */
const HEADER = "\ndiff --git ";
const HUNK = "\n@@ ";

/** The hunks of the patch with this number, or of `count` patches from it on. */
function hunksOf(patches: Buffer, number: number, count: number): Buffer {
  const starts = [0];
  for (let at = patches.indexOf(HEADER); at !== -1; at = patches.indexOf(HEADER, at + 1)) starts.push(at + 1);
  const hunks = starts.slice(number, number + count).map((start, index) => {
    const patch = patches.subarray(start, starts[number + index + 1]);
    return patch.subarray(patch.indexOf(HUNK) + 1 || patch.length);
  });
  return Buffer.concat(hunks);
}

/** How much of a full page is whole lines or, within one very long line, whole characters. */
function wholeLength(page: Buffer): number {
  const lines = page.lastIndexOf("\n") + 1;
  if (lines > 0) return lines;
  const isContinuation = (at: number): boolean => (page[at] as number) >> 6 === 2;
  let last = page.length - 1;
  while (last > page.length - 4 && isContinuation(last)) last--;
  return last;
}

/** Up to `pageBytes` of one file's diff, from the byte `from` on. */
export async function fileDiff(
  subject: Subject,
  { path, oldPath, from }: { path: string; oldPath?: string; from: number },
  pageBytes: number,
): Promise<FileDiff> {
  const paths = oldPath === undefined ? [path] : [oldPath, path];
  if (paths.some((name) => /^[a-z]:[\\/]/i.test(name) || name.split("/").some((step) => /^\.{0,2}$/.test(step)))) {
    throw new UserFacingError("A file's path must start at the conversation's folder, and stay inside it.");
  }
  const { changes, rest } = readRaw(await compare({ ...subject, paths }, ({ diff }) => diff("--patch")));
  // Git also lists what is in a folder of that name, and prints a change of type as a removal and an addition.
  const counts = changes.map(({ letter }) => (letter === "T" ? 2 : 1));
  const index = changes.findIndex((change) => change.path === path);
  if (index === -1) throw new UserFacingError(`The file ${path} is not among the changes.`);
  const before = counts.slice(0, index).reduce((sum, count) => sum + count, 0);
  const left = hunksOf(rest, before, counts[index] as number).subarray(from);
  if (left.length <= pageBytes) return { patch: left.toString() };
  const length = wholeLength(left.subarray(0, pageBytes));
  return { patch: left.toString("utf8", 0, length), nextCursor: String(from + length) };
}
