// What the Changes pane asks for, from the app client through the hub to git and back.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { median } from "../rig/figures.js";
import { lastOf, startAgent, startHub } from "../rig/hub.js";
import { newFolder } from "../rig/servers.js";
import { range, timed } from "../rig/waiting.js";

const TRIES = 5;
const LINES_A_FILE = 60;

/** With `edited`, every tenth line differs. */
const textOf = (seed, lines, edited) =>
  range(lines)
    .map((at) => `export const value${at} = compute(${seed}, ${edited && at % 10 === 0 ? -1 : seed * at});\n`)
    .join("");

/** A repository with `first` as its commit, and a conversation that has begun there. */
async function begin(hub, first) {
  const folder = newFolder();
  const author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0"];
  const git = (...args) => execFileSync("git", ["-C", folder, ...author, ...args], { stdio: "ignore" });
  function write(path, text) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  for (const [path, text] of first) write(path, text);
  git("init");
  git("add", "--all");
  git("commit", "-m", "First");
  const { agentId } = await startAgent(hub, { folder });
  const { id } = await hub.admin.createConversation(agentId);
  await lastOf(hub.admin.followReply(id, (await hub.admin.send(id, "begin")).replyId));
  return { folder, git, write, agentId, id };
}

/** A fifth each is committed, staged, unstaged, new, and moved without git's knowledge. */
async function manyFiles(hub, count) {
  const pathOf = (at) => `src/part-${at % 100}/file-${at}.ts`;
  const fifth = (which) => range(count).filter((at) => at % 5 === which);
  const old = [0, 1, 2, 4].flatMap(fifth).map((at) => [pathOf(at), textOf(at, LINES_A_FILE)]);
  const repo = await begin(hub, old);
  const edit = (which) => fifth(which).map((at) => repo.write(pathOf(at), textOf(at, LINES_A_FILE, true)));
  edit(0);
  repo.git("commit", "--all", "-m", "Second");
  edit(1);
  repo.git("add", "--all");
  edit(2);
  edit(3);
  for (const at of fifth(4)) {
    rmSync(join(repo.folder, pathOf(at)));
    repo.write(`moved/${pathOf(at)}`, textOf(at, LINES_A_FILE));
  }
  return repo;
}

export async function changes({ smoke }) {
  const hub = await startHub();
  const { admin } = hub;
  const scale = smoke ? 0.01 : 1;
  const rows = {};
  async function measure(title, request) {
    const times = [];
    for (const _ of range(TRIES)) times.push(await timed(request));
    rows[title] = { "median ms": median(times), "most ms": Math.max(...times) };
  }

  for (const count of [2000, 20_000]) {
    const { id, agentId } = await manyFiles(hub, count * scale);
    const size = `${count.toLocaleString("en")} changed files`;
    await measure(`The list of ${size}`, async () =>
      assert.equal((await admin.getChanges(id)).files.length, count * scale),
    );
    const file = { path: "src/part-2/file-2.ts" };
    await measure(`One diff among ${size}`, async () => assert((await admin.getFileDiff(id, file)).patch));
    await measure(`Completing a path among ${size}`, async () =>
      assert((await admin.findPaths(agentId, "file-2.ts")).includes(file.path)),
    );
  }
  const lines = 100_000 * scale;
  const large = await begin(hub, [["large.ts", textOf(1, lines)]]);
  large.write("large.ts", textOf(1, lines, true));
  await measure("The first page of the diff of a file of 100,000 lines", async () =>
    assert((await admin.getFileDiff(large.id, { path: "large.ts" })).patch),
  );
  return { rows };
}
