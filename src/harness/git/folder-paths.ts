// Finds the paths of a folder that fit what someone has typed.

import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { MAX_COMPLETED_PATHS } from "../../protocol/changes.js";
import { fieldsOf } from "./comparison.js";
import { GitError, git, headOf } from "./git.js";

/** Outside a repository nothing says what to ignore, and the folder may be someone's whole home. */
const MAX_WALKED = 20_000;

/** The files that git tracks or would add, and that are there. */
async function listedFiles(folder: string, signal: AbortSignal): Promise<string[]> {
  const list = async (...flags: string[]): Promise<string[]> =>
    fieldsOf(await git(folder, ["ls-files", "-z", ...flags], { signal }));
  const [all, deleted] = await Promise.all([
    list("--cached", "--others", "--exclude-standard"),
    list("--deleted").then((paths) => new Set(paths)),
    headOf(folder, signal),
  ]);
  return all.filter((path) => !deleted.has(path));
}

/** The paths nearest to the top. It enters no link, no hidden folder and no `node_modules`. */
async function walk(folder: string, signal: AbortSignal): Promise<string[]> {
  const paths: string[] = [];
  const parents = [""];
  for (const parent of parents) {
    signal.throwIfAborted();
    if (paths.length >= MAX_WALKED) break;
    for (const entry of await readdir(join(folder, parent), { withFileTypes: true }).catch(() => [])) {
      if (!entry.isDirectory()) paths.push(parent + entry.name);
      else if (!/^\.|^node_modules$/.test(entry.name)) parents.push(`${parent}${entry.name}/`);
    }
  }
  return paths;
}

function withFolders(files: string[]): Set<string> {
  const paths = new Set(files);
  // The loop also visits what it adds.
  for (const path of paths) paths.add(path.slice(0, path.lastIndexOf("/", path.length - 2) + 1));
  paths.delete("");
  return paths;
}

function hasInOrder(path: string, wanted: string): boolean {
  let at = 0;
  for (const character of wanted) {
    at = path.indexOf(character, at) + 1;
    if (at === 0) return false;
  }
  return true;
}

/** Lower is better, and -1 is no match: the path's start, its name's start, anywhere, or only the letters in order. */
function rankOf(path: string, wanted: string): number {
  if (!hasInOrder(path, wanted)) return -1;
  const name = path.slice(path.lastIndexOf("/", path.length - 2) + 1);
  return [path.startsWith(wanted), name.startsWith(wanted), path.includes(wanted), true].indexOf(true);
}

/** The best matches, and among equals those nearest to the top. A folder's path ends with a slash. */
export async function completePath(folder: string, typed: string, signal: AbortSignal): Promise<string[]> {
  const files = await listedFiles(folder, signal).catch((error: unknown) => {
    if (error instanceof GitError && ["no_git", "no_repository"].includes(error.problem)) return walk(folder, signal);
    throw error;
  });
  const wanted = typed.toLowerCase().replace(/^\.\//, "");
  return [...withFolders(files)]
    .map((path) => ({ path, rank: rankOf(path.toLowerCase(), wanted) }))
    .filter(({ path, rank }) => rank !== -1 && !(path === typed && path.endsWith("/")))
    .map((match) => ({ ...match, depth: match.path.split(/\/(?!$)/).length }))
    .sort((a, b) => a.rank - b.rank || a.depth - b.depth || (a.path < b.path ? -1 : 1))
    .slice(0, MAX_COMPLETED_PATHS)
    .map(({ path }) => path);
}
