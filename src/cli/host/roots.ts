// The folders that a host may show and work in. Every path from the hub passes `resolve`.

import { existsSync } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { UserFacingError } from "../../harness/index.js";
import type { Folder, FolderListing } from "../../protocol/workspaces.js";

const MAX_LISTED = 1000;
/** The search for repositories goes this deep, and reads at most this many folders. */
const SEARCH = { depth: 3, folders: 2000, repositories: 200 };

export function isInside(path: string, top: string): boolean {
  const way = relative(top, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/** A folder's path without symbolic links, if it is a folder. */
export async function realFolder(path: string): Promise<string | undefined> {
  const real = await realpath(path).catch(() => undefined);
  return real && (await stat(real).catch(() => undefined))?.isDirectory() ? real : undefined;
}

export const folderAt = (path: string): Folder => ({ path, repository: existsSync(join(path, ".git")) });

export class Roots {
  private constructor(readonly paths: string[]) {}

  static async of(given: string[]): Promise<Roots> {
    const paths = new Set<string>();
    for (const path of given) {
      const real = await realFolder(path);
      if (!real) throw new Error(`the root ${JSON.stringify(path)} is not a folder`);
      paths.add(real);
    }
    return new Roots([...paths]);
  }

  hold(path: string): boolean {
    return this.paths.some((root) => isInside(path, root));
  }

  /** The real path of a folder inside a root. Its refusals do not tell what exists outside them. */
  async resolve(given: string | undefined): Promise<string> {
    const roots = this.paths.join(", ");
    if (given === undefined && this.paths.length > 1) throw new UserFacingError(`Choose a folder in one of ${roots}.`);
    for (const root of this.paths) {
      // Not `resolve`, which would take `link/..` for the link's own parent.
      const real = await realFolder(given && isAbsolute(given) ? given : root + sep + (given ?? ""));
      if (real && this.hold(real)) return real;
    }
    const meant = this.paths.map((root) => resolve(root, given ?? "")).find((path) => this.hold(path));
    throw new UserFacingError(
      meant
        ? `There is no folder ${meant} inside this host's roots.`
        : `The folder ${given} is outside this host's roots: ${roots}.`,
    );
  }

  async list(given: string): Promise<Omit<FolderListing, "worktreeByDefault">> {
    const path = await this.resolve(given);
    const children = await this.#children(path).catch((cause: unknown) => {
      throw new UserFacingError(`The folder ${path} cannot be read.`, { cause });
    });
    const folders = children.slice(0, MAX_LISTED).map(folderAt);
    return {
      ...folderAt(path),
      parent: dirname(path) !== path && this.hold(dirname(path)) ? dirname(path) : undefined,
      folders: folders.sort((a, b) => Number(b.repository) - Number(a.repository)),
      truncated: children.length > MAX_LISTED || undefined,
    };
  }

  /** The repositories near the top, the shallowest first. It does not look inside them. */
  async repositories(): Promise<Folder[]> {
    const found: Folder[] = [];
    const depths = new Map(this.paths.map((path) => [path, 0]));
    let read = 0;
    for (const [path, depth] of depths) {
      if (found.length === SEARCH.repositories) break;
      const folder = folderAt(path);
      if (folder.repository) found.push(folder);
      if ((folder.repository && depth > 0) || depth === SEARCH.depth || read++ >= SEARCH.folders) continue;
      for (const child of (await this.#children(path).catch(() => [])).slice(0, MAX_LISTED)) {
        if (!depths.has(child) && depths.size < 10 * SEARCH.folders) depths.set(child, depth + 1);
      }
    }
    return found;
  }

  /** By name. A link counts only if it leads to a folder inside a root. */
  async #children(path: string): Promise<string[]> {
    const children: string[] = [];
    for (const entry of await readdir(path, { withFileTypes: true })) {
      // A name that is not UTF-8 could not be chosen again.
      if (/^\.|^node_modules$|\uFFFD/.test(entry.name)) continue;
      const child = join(path, entry.name);
      const target = entry.isSymbolicLink() ? await realFolder(child) : undefined;
      if (entry.isDirectory() || (target && this.hold(target))) children.push(child);
    }
    return children.sort(new Intl.Collator(undefined, { numeric: true }).compare);
  }
}
