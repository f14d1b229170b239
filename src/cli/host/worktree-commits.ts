// What a host remembers of a worktree after removing it, since git then knows neither its folder nor its branch.

import { basename, dirname, join } from "node:path";
import { makeDataDir, readLine, writeLine } from "../../hub/local-hub.js";

/** `base` is where its work began, and `last` is what it had checked out when it was removed. */
type Moment = "base" | "last";

const folderOf = (top: string): string => join(dirname(top), ".commits");

export const rememberedCommit = (top: string, moment: Moment): string | undefined =>
  readLine(folderOf(top), `${basename(top)}.${moment}`);

export function rememberCommit(top: string, moment: Moment, commit: string): void {
  makeDataDir(folderOf(top));
  writeLine(folderOf(top), `${basename(top)}.${moment}`, commit);
}
