import { appendFileSync, chmodSync, cpSync, lstatSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/hub.js";
import { numberedLines, repository } from "../support/repository.js";
import { begunIn } from "./changes.js";

const NAMES = [
  "a",
  "a/b",
  "-rf",
  "two words",
  "new\nline",
  "tab\t",
  "*",
  "[a]",
  ":(top)a",
  "目录/файл",
  '"q\\',
  "x.log",
];
const TEXTS = ["", "no end", "crlf\r\n", "\0binary", "diff --git a/a b/a\n@@ -1 +1 @@\n\n", numberedLines(12)];
const FIRST = Object.fromEntries(
  NAMES.filter((_, at) => at !== 1 && at < 10).map((name, at) => [name, numberedLines(12, `${at}`)]),
);

const name = fc.constantFrom(...NAMES);
const kind = fc.constantFrom("write", "append", "remove", "rename", "link", "chmod", "stage", "forget", "commit");
const edits = fc.array(
  fc.tuple(
    kind,
    name,
    fc.oneof(
      name,
      name.map((path) => `${path} 2`),
    ),
    fc.constantFrom(...TEXTS),
  ),
  {
    minLength: 8,
    maxLength: 16,
    size: "max",
  },
);

function apply(repo, [kind, path, other, text]) {
  const at = (name) => join(repo.folder, name);
  const statOf = (name) => lstatSync(at(name), { throwIfNoEntry: false });
  const isInFolder = (name) => statOf(dirname(name))?.isDirectory();
  const isFile = isInFolder(path) && statOf(path)?.isFile();
  function makeRoom(name) {
    if (!isInFolder(name)) rmSync(dirname(at(name)), { force: true });
    mkdirSync(dirname(at(name)), { recursive: true });
    rmSync(at(name), { recursive: true, force: true });
  }
  if (["write", "link", "remove"].includes(kind)) makeRoom(path);
  if (kind === "write") repo.write({ [path]: text });
  if (kind === "link") symlinkSync("target", at(path));
  if (kind === "commit") repo.git("commit", "--allow-empty", "-m", "What is staged");
  if (!isFile) return;
  if (kind === "append") appendFileSync(at(path), text);
  if (kind === "chmod") chmodSync(at(path), 0o755);
  if (kind === "stage") repo.git("add", "--force", "--", path);
  if (kind === "forget") repo.git("update-index", "--force-remove", "--", path);
  if (kind === "rename") {
    renameSync(at(path), at("moving"));
    makeRoom(other);
    renameSync(at("moving"), at(other));
  }
}

/** What git says in a copy of the repository, once everything has been added. */
function gitSays(folder, base) {
  const copy = scratchFolder();
  cpSync(folder, copy, { recursive: true, verbatimSymlinks: true });
  const { git } = repository(undefined, copy);
  git("add", "--all");
  const diff = (...flags) => git("diff", "--cached", "--find-renames", ...flags, base);
  return {
    names: diff("--name-status", "-z").replace(/(?<=^|\0)(R\d+|T)\0/g, (found) => (found[0] === "T" ? "M\0" : "R\0")),
    counts: diff("--numstat").match(/^\S+\t\S+/gm) ?? [],
    hunks: diff().replace(/^diff --git .*\n(?:(?!@@ |diff --git ).*\n)*/gm, ""),
  };
}

test("after any edits, the list and the diffs are what git says", { timeout: 240_000 }, async () => {
  let repo = repository({});
  const { client, agentId, ask, diff } = await begunIn(() => repo.folder);
  const seen = new Set();
  const property = fc.asyncProperty(edits, async (edits) => {
    repo = repository({ ...FIRST, ".gitignore": "*.log\n" });
    const { id } = await client.createConversation(agentId);
    await (await ask("begin", id)).ended();
    for (const edit of edits) apply(repo, edit);

    const { files } = await client.getChanges(id);
    for (const file of files) for (const fact of [file.kind, ...file.stages]) seen.add(fact);
    const letters = { added: "A", modified: "M", deleted: "D", renamed: "R" };
    expect({
      names: files
        .map(({ kind, oldPath, path }) => `${[letters[kind], oldPath, path].filter(Boolean).join("\0")}\0`)
        .join(""),
      counts: files.map(({ binary, added, removed }) => (binary ? "-\t-" : `${added}\t${removed}`)),
      hunks: (await Promise.all(files.map((file) => diff(file, id)))).join(""),
    }).toEqual(gitSays(repo.folder, repo.first));
  });
  await fc.assert(property, { seed: 19, numRuns: 15, unbiased: true, endOnFailure: true });
  expect([...seen].sort().join(" ")).toBe("added committed deleted modified renamed staged unstaged untracked");
});
