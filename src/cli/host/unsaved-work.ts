// What would be lost with a worktree or a branch. Git's own check misses several kinds of it.

import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { git, gitLine } from "../../harness/git/git.js";

/** Ignored files that a tool makes again. Any other may be the only copy, as `.env` often is. */
const REBUILT = new Set(["node_modules", "__pycache__", ".DS_Store"]);
/** The mark that Cargo, pytest, mypy, Ruff and others put in their caches. */
const CACHE_MARK = "CACHEDIR.TAG";
const SUBMODULE_MODE = "160000";

const entriesOf = (output: Buffer): string[] => output.toString().split("\0").slice(0, -1);

/** Whether a branch, a remote's branch or a tag other than `ref` holds all of its commits. */
export async function isOnAnotherBranch(folder: string, ref: string): Promise<boolean> {
  const among = ["refs/heads", "refs/remotes", "refs/tags"];
  const holders = await gitLine(folder, ["for-each-ref", "--format=%(refname)", `--contains=${ref}`, ...among]);
  return holders.split("\n").some((holder) => holder && holder !== ref);
}

/** Names the work that exists only in this worktree, if it has any. */
export async function workOnlyIn(top: string): Promise<string | undefined> {
  const status = entriesOf(
    await git(top, ["status", "--porcelain", "-z", "--untracked-files=normal", "--ignored=matching"]),
  );
  if (status.some((entry) => !entry.startsWith("!! "))) return "changes that are not committed";
  const ignored = status.map((entry) => entry.slice(3));
  const precious = ignored.find((path) => !REBUILT.has(basename(path)) && !existsSync(join(top, path, CACHE_MARK)));
  if (precious) return `the ignored file or folder ${precious}`;
  for (const entry of entriesOf(await git(top, ["ls-files", "-z", "-v", "--stage"]))) {
    const [, tag, mode, path = ""] = /^(\S) (\d+) [^\t]*\t(.*)$/s.exec(entry) ?? [];
    if ((tag === "H" && mode !== SUBMODULE_MODE) || !existsSync(join(top, path))) continue;
    if (mode !== SUBMODULE_MODE) return `the file ${path}, whose changes git has been told to overlook`;
    if (readdirSync(join(top, path)).length > 0) return `files in the submodule ${path}`;
  }
  return (await isOnAnotherBranch(top, "HEAD")) ? undefined : "commits that are on no branch";
}
