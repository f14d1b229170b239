// A git repository for one test, and git as the judge of what is in it.

import { execFileSync } from "node:child_process";
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { dirname, join } from "node:path";
import { scratchFolder } from "./hub.js";

const AUTHOR = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];

/** A repository on the branch `main`. With `files`, they are its first commit. */
export function repository(files?, folder = realpathSync(scratchFolder())) {
  mkdirSync(folder, { recursive: true });
  const env = { ...process.env, GIT_CONFIG_GLOBAL: devNull, GIT_LITERAL_PATHSPECS: "1" };
  const git = (...args) =>
    execFileSync("git", ["-C", folder, ...AUTHOR, ...args], {
      env,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: 2 ** 28,
    });
  function write(contents) {
    for (const [path, content] of Object.entries(contents)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content);
    }
  }
  function commit(contents = {}) {
    write(contents);
    git("add", "--all");
    git("commit", "--allow-empty", "-m", "A commit");
    return git("rev-parse", "HEAD").trim();
  }
  git("init", "--initial-branch=main");
  return { folder, git, write, commit, first: files && commit(files) };
}

/** Lines that differ from each other, and from those with another `word`. */
export const numberedLines = (count, word = "line") =>
  Array.from({ length: count }, (_, index) => `${word} ${index + 1}\n`).join("");
