// The one way to run git. A repository's settings and attributes can name programs, and none of them is started.

import { execFile } from "node:child_process";
import { stat } from "node:fs/promises";
import { devNull } from "node:os";
import { resolve } from "node:path";
import { UserFacingError } from "../agent/user-facing-error.js";
import { childEnvironment } from "../terminal/child-environment.js";

const MAX_OUTPUT_BYTES = 128 * 1024 * 1024;
/** The variables of git that say where it and the user's own settings are. The others could redirect it. */
const KEPT_VARIABLES = /^GIT_(EXEC_PATH|CEILING_DIRECTORIES|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/;
/** Programs that no flag turns off. Their names are the repository's choice, so they are looked up and emptied. */
const PROGRAM_SETTINGS = "^(filter\\..*\\.(clean|smudge|process|required)|hook\\..*\\.event)$";
const EMPTIED = [
  "core.fsmonitor",
  "core.splitIndex",
  "submodule.recurse",
  "status.submoduleSummary",
  "diff.suppressBlankEmpty",
];
/** To see whether a submodule has edits, git would run in it, with that repository's filters. */
const NOT_IN_SUBMODULES = "--ignore-submodules=dirty";
const FLAGS: Record<string, string[]> = {
  diff: ["--no-ext-diff", "--no-textconv", "--no-color", "--submodule=short", NOT_IN_SUBMODULES],
  status: [NOT_IN_SUBMODULES],
};

/** The commands that are known to start no program when they are run from here. */
type GitCommand =
  | "branch"
  | "config"
  | "diff"
  | "for-each-ref"
  | "hash-object"
  | "ls-files"
  | "merge-base"
  | "read-tree"
  | "rev-list"
  | "rev-parse"
  | "status"
  | "symbolic-ref"
  | "update-index"
  | "worktree";

interface GitOptions {
  signal?: AbortSignal;
  input?: Buffer;
  /** A file to use in place of the repository's index. */
  index?: string;
}

type GitProblem = "no_git" | "no_folder" | "no_repository" | "no_commit" | "failed";

/** Why git gave no answer, in a sentence for the folder's owner. */
export class GitError extends UserFacingError {
  constructor(
    readonly problem: GitProblem,
    message: string,
    readonly exitCode?: number,
  ) {
    super(message);
  }
}

function environment(index: string | undefined): Record<string, string> {
  const inherited = Object.entries(childEnvironment());
  return {
    ...Object.fromEntries(inherited.filter(([name]) => !/^GIT_/i.test(name) || KEPT_VARIABLES.test(name))),
    ...(index && { GIT_INDEX_FILE: index }),
    // A partial clone would fetch what it lacks, through a program that it names.
    GIT_NO_LAZY_FETCH: "1",
    GIT_ALLOW_PROTOCOL: "none",
    LC_ALL: "C",
    WAGGLE_EMPTY: "",
  };
}

const noRepository = (folder: string): GitError =>
  new GitError("no_repository", `The folder ${folder} is not in a git repository.`);

async function explain(folder: string, code: unknown, said: string): Promise<GitError> {
  if (code === "ENOENT") return new GitError("no_git", "Git is not installed on the agent's machine.");
  if (code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") {
    return new GitError(
      "failed",
      `This is too large to show: git prints over ${MAX_OUTPUT_BYTES / 2 ** 20} MiB for it.`,
    );
  }
  if (/^unknown option: --config-env/.test(said)) {
    return new GitError("no_git", "Git on the agent's machine is too old. Install version 2.31 or later.");
  }
  if (!(await stat(folder).catch(() => undefined))?.isDirectory()) {
    return new GitError("no_folder", `The folder ${folder} no longer exists.`);
  }
  if (/^fatal: not a git repository/m.test(said)) return noRepository(folder);
  const cause = /^(?:fatal|error): (.*)/m.exec(said)?.[1] ?? (said.trim() || code);
  return new GitError("failed", `Git failed in ${folder}: ${cause}`, typeof code === "number" ? code : undefined);
}

function run(folder: string, emptied: string[], args: string[], options: GitOptions): Promise<Buffer> {
  const { signal, input, index } = options;
  // With -C, and not as the working directory, where a program called git could be found.
  const before = ["-C", resolve(folder), "--no-pager", "--no-optional-locks", "--literal-pathspecs"];
  // To leave out files that have only been touched, a diff locks and rewrites the index, so it may do that only to a copy.
  const fixed = [`core.hooksPath=${devNull}`, `diff.autoRefreshIndex=${index !== undefined}`];
  // Unlike -c, --config-env takes a name that holds "=".
  const settings = [
    ...fixed.flatMap((setting) => ["-c", setting]),
    ...emptied.map((name) => `--config-env=${name}=WAGGLE_EMPTY`),
  ];
  const how = { env: environment(index), encoding: "buffer", maxBuffer: MAX_OUTPUT_BYTES, signal } as const;
  return new Promise((done, fail) => {
    const child = execFile("git", [...before, ...settings, ...args], how, (error, output, said) => {
      if (!error) done(output);
      else if (signal?.aborted) fail(signal.reason);
      else explain(folder, error.code ?? error.signal, said.toString()).then(fail);
    });
    // A git that fails early does not read its input, and its exit says why.
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** For the commands that exit with 1 to say "there is none". */
export function orNone(error: unknown): undefined {
  if (!(error instanceof GitError && error.exitCode === 1)) throw error;
}

/** Runs git in a folder, and gives what it has printed. Paths are never patterns; put them after `--`. */
export async function git(
  folder: string,
  [command, ...args]: [GitCommand, ...string[]],
  options: GitOptions = {},
): Promise<Buffer> {
  const lookUp = ["config", "-z", "--name-only", "--get-regexp", PROGRAM_SETTINGS];
  const programs = (await run(folder, EMPTIED, lookUp, { signal: options.signal }).catch(orNone))?.toString() ?? "";
  if (programs.includes("\uFFFD")) {
    throw new GitError(
      "failed",
      `The repository of ${folder} has a filter whose name is not UTF-8, so it is not read.`,
    );
  }
  const emptied = [...EMPTIED, ...programs.split("\0").slice(0, -1)];
  return run(folder, emptied, [command, ...(FLAGS[command] ?? []), ...args], options);
}

/** The one line that a command prints. */
export async function gitLine(...call: Parameters<typeof git>): Promise<string> {
  return (await git(...call)).toString().replace(/\n$/, "");
}

/** The branch and the commit that a folder has checked out. A detached head has no branch, and a new branch no commit. */
export async function headOf(folder: string, signal?: AbortSignal): Promise<{ branch?: string; commit?: string }> {
  const [isInside, ref, commit] = await Promise.all([
    gitLine(folder, ["rev-parse", "--is-inside-work-tree"], { signal }),
    gitLine(folder, ["symbolic-ref", "--quiet", "HEAD"], { signal }).catch(orNone),
    gitLine(folder, ["rev-parse", "--quiet", "--verify", "HEAD^{commit}"], { signal }).catch(orNone),
  ]);
  // A bare repository, or one whose core.worktree names another folder.
  if (isInside !== "true") throw noRepository(folder);
  return { branch: ref?.replace(/^refs\/heads\//, ""), commit };
}

/** The commit that a folder has checked out, for work that needs one. */
export async function commitOf(folder: string, signal?: AbortSignal): Promise<string> {
  const { commit } = await headOf(folder, signal);
  if (!commit) throw new GitError("no_commit", `The repository of ${folder} has no commit yet.`);
  return commit;
}
