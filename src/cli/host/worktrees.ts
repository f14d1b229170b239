// The git worktrees of a host's conversations. Each is made when it is needed, and again after it has been removed.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, realpath, rm } from "node:fs/promises";
import { basename, dirname, join, relative, sep } from "node:path";
import { commitOf, GitError, git, gitLine, orNone } from "../../harness/git/git.js";
import { UserFacingError } from "../../harness/index.js";
import { Turns } from "../../hub/turns.js";
import type { GitStanding, Workspace } from "../../protocol/workspaces.js";
import { isInside, type Roots, realFolder } from "./roots.js";
import { isOnAnotherBranch, workOnlyIn } from "./unsaved-work.js";
import { rememberCommit, rememberedCommit } from "./worktree-commits.js";

type Worktree = NonNullable<Workspace["worktree"]>;

const BRANCH = /^waggle-([0-9a-f]{8})$/;
const NAME_LENGTH = 40;
/** A worktree is checked out here and then moved, so that no agent ever finds half of one. */
const DRAFTS = ".new";

export class Worktrees {
  /** By repository, since git locks its refs, and two branches must not each count on the other. */
  readonly #turns = new Turns();

  /** `home` is a real path. */
  constructor(
    private readonly home: string,
    private readonly roots: Roots,
  ) {}

  async standingOf(folder: string): Promise<GitStanding> {
    try {
      await commitOf(folder);
      const top = await realpath(await gitLine(folder, ["rev-parse", "--show-toplevel"]));
      if (this.roots.hold(top) && isInside(folder, top)) return { top };
      return { worktreeProblem: `The repository of ${folder} begins outside this host's roots.` };
    } catch (error) {
      if (error instanceof GitError) return { worktreeProblem: error.message };
      throw error;
    }
  }

  /** Names a worktree for a folder of the repository at `top`. */
  name(folder: string, top: string, seed: string): Worktree {
    const id = createHash("sha256").update(seed).digest("hex").slice(0, 8);
    const stem = basename(top)
      .replace(/[^\w]+/g, "-")
      .slice(0, NAME_LENGTH)
      .replace(/^-|-$/g, "");
    return { path: join(this.home, `${stem || "repository"}-${id}`, relative(top, folder)), branch: `waggle-${id}` };
  }

  /** The commit at which the worktree's work began. */
  baseOf(worktree: Worktree): string | undefined {
    return rememberedCommit(this.#topOf(worktree), "base");
  }

  /** Makes sure that the worktree is there. */
  async make(chosen: string, worktree: Worktree): Promise<void> {
    const [top, folder] = [this.#topOf(worktree), await this.#sourceOf(chosen, worktree)];
    if (!existsSync(top)) await this.#inTurn(folder, () => this.#checkOut(folder, top, worktree.branch));
    // The chosen folder may hold no file that git tracks, and a commit may have a link in its place.
    let existing = worktree.path;
    while (!existsSync(existing)) existing = dirname(existing);
    await this.#requireWithin(existing, top);
    await mkdir(worktree.path, { recursive: true });
  }

  /** Refuses unless the worktree is there now. */
  async require(chosen: string, worktree: Worktree): Promise<void> {
    await this.#sourceOf(chosen, worktree);
    const top = this.#topOf(worktree);
    if (existsSync(worktree.path)) return this.#requireWithin(worktree.path, top);
    throw new UserFacingError("This conversation's worktree has been removed. Its next prompt makes it again.");
  }

  /** Says what `remove` would keep now, and why. */
  async preview(chosen: string, worktree: Worktree): Promise<string | undefined> {
    const folder = await this.#sourceOf(chosen, worktree);
    return (await this.#inTurn(folder, () => this.#whatStays(folder, worktree)))?.sentence;
  }

  async #whatStays(
    folder: string,
    worktree: Worktree,
  ): Promise<{ stays: "worktree" | "branch"; sentence: string } | undefined> {
    const [top, { branch }] = [this.#topOf(worktree), worktree];
    const work = existsSync(top) && (await workOnlyIn(top));
    if (work) return { stays: "worktree", sentence: `The worktree ${top} is kept, because it has ${work}.` };
    if (!(await hasBranch(folder, branch)) || (await isOnAnotherBranch(folder, `refs/heads/${branch}`)))
      return undefined;
    return {
      stays: "branch",
      sentence: `The branch ${branch} of ${folder} is kept, because it has commits that are not merged.`,
    };
  }

  /** Removes a worktree and its branch, each unless work would be lost with it. Answers a sentence on what stays. */
  async remove(chosen: string, worktree: Worktree): Promise<string | undefined> {
    const [top, { branch }] = [this.#topOf(worktree), worktree];
    const folder = await this.#sourceOf(chosen, worktree);
    return this.#inTurn(folder, async () => {
      const kept = await this.#whatStays(folder, worktree);
      if (kept?.stays !== "worktree" && existsSync(top)) {
        rememberCommit(top, "last", await commitOf(top));
        await git(top, ["worktree", "remove", "--", top]);
      }
      if (!kept && (await hasBranch(folder, branch))) await git(folder, ["branch", "-D", "--", branch]);
      return kept?.sentence;
    });
  }

  /**
   * Where git is asked about a worktree: the chosen folder, which must lie inside the roots. If that has gone, as
   * with a switch of branch, the worktree goes on with its repository's own folder.
   */
  async #sourceOf(chosen: string, worktree: Worktree): Promise<string> {
    const hasGone = !existsSync(chosen) && this.roots.hold(chosen);
    const repository = hasGone && (await repositoryOf(this.#topOf(worktree)).catch(() => undefined));
    return repository || this.roots.resolve(chosen);
  }

  async #inTurn<Result>(folder: string, work: () => Promise<Result>): Promise<Result> {
    return this.#turns.take(await repositoryOf(folder), work);
  }

  async #checkOut(folder: string, top: string, branch: string): Promise<void> {
    if (existsSync(top)) return;
    const draft = join(this.home, DRAFTS, basename(top));
    await rm(draft, { recursive: true, force: true });
    // Git still knows a worktree whose folder has been deleted, and would refuse its path and its branch.
    for (const gone of [draft, top]) await git(folder, ["worktree", "remove", "--", gone]).catch(() => {});
    if (!(await hasBranch(folder, branch))) await git(folder, ["branch", "--", branch, await startOf(folder, top)]);
    await git(folder, ["worktree", "add", "--no-checkout", "--", draft, branch]);
    // From inside, where the filters that must not run are looked up.
    await git(draft, ["read-tree", "-u", "--reset", "HEAD"]);
    await git(folder, ["worktree", "move", "--", draft, top]);
  }

  /** The hub stores these names, so they are held to what `name` gives. */
  #topOf({ path, branch }: Worktree): string {
    const [name = ""] = relative(this.home, path).split(sep);
    const id = BRANCH.exec(branch)?.[1];
    if (id && name.endsWith(`-${id}`) && isInside(path, this.home)) return join(this.home, name);
    throw new UserFacingError(`The worktree ${path} is not in this host's data folder.`);
  }

  async #requireWithin(path: string, top: string): Promise<void> {
    const real = await realFolder(path);
    if (!real || !isInside(real, top)) throw new UserFacingError(`${path} is not a folder inside its worktree.`);
  }
}

const repositoryOf = (folder: string): Promise<string> =>
  gitLine(folder, ["rev-parse", "--path-format=absolute", "--git-common-dir"]);

/** Work that was only pushed, or put on another branch, goes on where it was. Any other begins at the folder's commit. */
async function startOf(folder: string, top: string): Promise<string> {
  const [head, last] = [await commitOf(folder), rememberedCommit(top, "last")];
  if (last && last !== rememberedCommit(top, "base")) {
    // It lists nothing if the folder has all of that work, or if git no longer has it.
    if (await gitLine(folder, ["rev-list", "--ignore-missing", "--max-count=1", last, `^${head}`, "--"])) return last;
  }
  rememberCommit(top, "base", head);
  return head;
}

async function hasBranch(folder: string, branch: string): Promise<boolean> {
  return Boolean(await gitLine(folder, ["rev-parse", "--quiet", "--verify", `refs/heads/${branch}`]).catch(orNone));
}
