// Compares a folder with the commit at which a conversation began. Git leaves untracked files out of a diff, so it
// gets a copy of the index that lists them. The repository itself is only read.

import { copyFile, mkdtemp, rm, stat, utimes } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Changes } from "../../protocol/changes.js";
import { git, gitLine, headOf, orNone } from "./git.js";

const NO_COMMIT = "This repository has no commit yet, so every file is new.";
const BASE_GONE = "The commit at which this conversation began is gone, so this is what differs from the latest one.";

/** A path that `git status` names, with its two letters: for the index, and for the folder. */
interface Status {
  path: string;
  letters: string;
}

export interface Comparison extends Pick<Changes, "branch" | "head" | "base" | "note"> {
  /** The base commit, or the empty tree. */
  from: string;
  statuses: Status[];
  /** Runs `git diff` from the base to the folder. */
  diff(format: string): Promise<Buffer>;
}

/** What to compare. `paths` keeps it to those. */
export interface Subject {
  folder: string;
  baseCommit: string | undefined;
  paths?: string[];
  signal: AbortSignal;
}

/** The fields that git prints with `-z`. As `latin1`, a name keeps its bytes even if they are not UTF-8. */
export const fieldsOf = (output: Buffer, encoding: BufferEncoding = "utf8"): string[] =>
  output.toString(encoding).split("\0").slice(0, -1);

async function ends({ folder, baseCommit, signal }: Subject): Promise<Omit<Comparison, "from" | "statuses" | "diff">> {
  const { branch, commit: head } = await headOf(folder, signal);
  if (!head) return { branch, note: NO_COMMIT };
  if (baseCommit === "") return { branch, head };
  if (baseCommit === undefined || baseCommit === head) return { branch, head, base: head };
  const verify = ["--quiet", "--verify", "--end-of-options", `${baseCommit}^{commit}`];
  const base = await gitLine(folder, ["rev-parse", ...verify], { signal }).catch(orNone);
  return base ? { branch, head, base } : { branch, head, base: head, note: BASE_GONE };
}

async function copyIndex({ folder, signal }: Subject, copy: string): Promise<void> {
  const index = await gitLine(folder, ["rev-parse", "--path-format=absolute", "--git-path", "index"], { signal });
  const found = await stat(index).catch(() => undefined);
  if (!found?.isFile()) return;
  await copyFile(index, copy);
  // Git trusts the size and time of a file only if it is older than the index, so the copy must not look newer.
  await utimes(copy, found.atime, Math.floor(found.mtimeMs / 1000));
}

/** Gives `use` a comparison, which lasts until it has answered. */
export async function compare<Result>(subject: Subject, use: (it: Comparison) => Promise<Result>): Promise<Result> {
  const { folder, paths = ["."], signal } = subject;
  const compared = await ends(subject);
  const emptyObject = (type: string): Promise<string> =>
    gitLine(folder, ["hash-object", "-t", type, "--stdin"], { signal });
  const scratch = await mkdtemp(join(tmpdir(), "waggle-index-"));
  const index = join(scratch, "index");
  try {
    await copyIndex(subject, index);
    const [from, emptyBlob, prefix, status] = await Promise.all([
      compared.base ?? emptyObject("tree"),
      emptyObject("blob"),
      gitLine(folder, ["rev-parse", "--show-prefix"], { signal }),
      git(folder, ["status", "--porcelain", "-z", "-uall", "--no-renames", "--", ...paths], { signal, index }),
    ]);
    // An entry without a size or a time makes git look at the file, also for its mode. A nested repository ends with a slash.
    const entries = fieldsOf(status, "latin1")
      .filter((line) => line.startsWith("??"))
      .map((line) => `100644 ${emptyBlob}\t${line.slice(3).replace(/\/$/, "")}\0`);
    const input = Buffer.from(entries.join(""), "latin1");
    if (input.length > 0) await git(folder, ["update-index", "-z", "--index-info"], { signal, index, input });
    return await use({
      ...compared,
      from,
      statuses: fieldsOf(status).map((line) => ({
        letters: line.slice(0, 2),
        path: line.slice(3 + prefix.length).replace(/\/$/, ""),
      })),
      diff: (format) =>
        git(folder, ["diff", "--relative", "--find-renames", "-z", "--raw", format, from, "--", ...paths], {
          signal,
          index,
        }),
    });
  } finally {
    await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** One file of `git diff --raw`. */
export interface RawChange {
  oldMode: string;
  newMode: string;
  oldObject: string;
  /** `A`, `D`, `M`, `R` or, for a file that has become a link or the like, `T`. */
  letter: string;
  path: string;
  oldPath?: string;
}

/** The files with which the output of `diff` begins, and what follows them. */
export function readRaw(output: Buffer): { changes: RawChange[]; rest: Buffer } {
  const changes: RawChange[] = [];
  let at = 0;
  const field = (): string => {
    const start = at;
    at = output.indexOf(0, start) + 1 || output.length;
    return output.toString("utf8", start, at - 1);
  };
  while (output[at] === ":".charCodeAt(0)) {
    const [oldMode = "", newMode = "", oldObject = "", , status = ""] = field().slice(1).split(" ");
    const letter = status.charAt(0);
    const oldPath = letter === "R" ? field() : undefined;
    changes.push({ oldMode, newMode, oldObject, letter, oldPath, path: field() });
  }
  return { changes, rest: output.subarray(at) };
}
