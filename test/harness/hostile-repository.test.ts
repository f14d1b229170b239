import { existsSync, lstatSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/hub.js";
import { repository } from "../support/repository.js";
import { begunIn } from "./changes.js";

/** Programs that only note that they have run. */
function traps() {
  const notes = scratchFolder();
  const programs = scratchFolder();
  return {
    sprung: () => readdirSync(notes).sort(),
    folder: programs,
    program(name) {
      writeFileSync(join(programs, name), `#!/bin/sh\ntouch '${notes}/${name}'\nexit 1\n`, { mode: 0o755 });
      return join(programs, name);
    },
  };
}

const everyFile = (folder) =>
  readdirSync(folder, { recursive: true }).map((path) => `${path} ${lstatSync(join(folder, path)).ctimeMs}`);

function attempt(work) {
  try {
    work();
  } catch {
    // Each trap makes git fail.
  }
}

test("looking at a repository runs none of its programs, and writes nothing to it", async () => {
  const { sprung, program, folder: hooks } = traps();
  const attributes = "clean filter=a=b.c\nprocess filter=included\ntextconv diff=text\ncommand diff=own\n";
  const names = ["clean", "process", "textconv", "command", "external"];
  const repo = repository({ ...Object.fromEntries(names.map((name) => [name, "1\n"])), touched: "same\n" });
  const inner = repository({ file: "1\n", ".gitattributes": "file filter=inner\n" }, join(repo.folder, "inner"));
  repo.commit({ ".gitattributes": attributes, ".gitmodules": '[submodule "inner"]\npath = inner\nignore = none\n' });
  const nested = repository({ file: "1\n" }, join(repo.folder, "nested"));
  repo.git("update-index", "--split-index");
  repo.write({ ...Object.fromEntries(names.map((name) => [name, "2\n"])), "inner/file": "2\n", new: "1\n" });
  for (const name of [...names, "touched", "inner/file"]) utimesSync(join(repo.folder, name), 1, 1);
  repo.write({ ".git/more": `[filter "included"]\nprocess = ${program("process")}\n` });
  program("post-index-change");
  inner.git("config", "filter.inner.clean", program("submodule"));
  nested.git("config", "core.fsmonitor", program("nested"));
  for (const setting of Object.entries({
    "filter.a=b.c.clean": program("clean"),
    "filter.a=b.c.required": "true",
    "include.path": "more",
    "diff.text.textconv": program("textconv"),
    "diff.own.command": program("command"),
    "diff.external": program("external"),
    "diff.submodule": "diff",
    "core.fsmonitor": program("fsmonitor"),
    "core.hooksPath": hooks,
    "core.splitIndex": "true",
    "color.ui": "always",
  })) {
    repo.git("config", ...setting);
  }
  // Git marks the shared half of a split index as used whenever it reads it.
  const written = () => everyFile(repo.folder).filter((file) => !/sharedindex/.test(file));
  const before = written();

  const { changes, diff, paths } = await begunIn(repo.folder);
  const { files } = await changes();
  expect(files.map(({ path }) => path)).toEqual([...names, "nested", "new"].sort());
  for (const path of names) expect(await diff({ path })).toBe("@@ -1 +1 @@\n-1\n+2\n");
  expect(await diff({ path: "nested" })).toContain(nested.first);
  expect(await paths("text")).toEqual(["textconv"]);
  expect(sprung()).toEqual([]);
  expect(written()).toEqual(before);

  for (const path of [...names, "inner"]) attempt(() => repo.git("diff", "--ext-diff", "--", path));
  attempt(() => repo.git("diff", "--no-ext-diff", "--", "textconv"));
  attempt(() => repo.git("add", "new"));
  expect(sprung()).toEqual([...names, "fsmonitor", "post-index-change", "submodule"].sort());
});

test("a partial clone fetches nothing, and an index that the agent has locked stays so", async () => {
  const { sprung, program } = traps();
  const repo = repository({ a: "1\n" });
  const { changes } = await begunIn(repo.folder);
  repo.write({ a: "2\n", new: "1\n", ".git/index.lock": "" });
  expect((await changes()).files).toHaveLength(2);
  expect(existsSync(join(repo.folder, ".git/index.lock"))).toBe(true);

  const blob = repo.git("rev-parse", "HEAD:a").trim();
  rmSync(join(repo.folder, ".git/objects", blob.slice(0, 2), blob.slice(2)));
  repo.git("remote", "add", "origin", scratchFolder());
  repo.git("config", "remote.origin.promisor", "true");
  repo.git("config", "remote.origin.uploadpack", program("fetch"));
  await expect(changes()).rejects.toThrow(`Git failed in ${repo.folder}`);
  expect(sprung()).toEqual([]);
  attempt(() => repo.git("cat-file", "blob", blob));
  expect(sprung()).toEqual(["fetch"]);
});

test("a repository cannot name another folder as its own", async () => {
  const [repo, other] = [repository({ a: "1\n" }), repository({ secret: "1\n" })];
  repo.git("config", "core.worktree", other.folder);
  const { changes, diff, paths } = await begunIn(repo.folder);
  await expect(changes()).rejects.toThrow("is not in a git repository");
  await expect(diff({ path: "secret" })).rejects.toThrow("is not in a git repository");
  expect(await paths("secret")).toEqual([]);
});
