import { chmodSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { serveAgent } from "waggle-harness";
import { scratchFolder } from "../support/hub.js";
import { numberedLines, repository } from "../support/repository.js";
import { begunIn } from "./changes.js";

test("lists committed, staged, unstaged, new, renamed and binary files, and not ignored or touched ones", async () => {
  const same = { "old.txt": numberedLines(20), ".gitignore": "*.log\n", touched: "same\n", script: "run\n" };
  const repo = repository({ ...same, committed: "a\n", staged: "a\n", unstaged: "a\n", deleted: "gone\n" });
  const { changes, diff } = await begunIn(repo.folder);
  repo.git("switch", "--create", "naïve/work");
  const head = repo.commit({ committed: "b\n" });
  repo.write({ staged: "b\n" });
  repo.git("add", "staged");
  repo.write({ unstaged: "a\nb\n", "src/new.ts": "one", "logo.png": Buffer.from([0, 1, 2]), "debug.log": "x\n" });
  renameSync(join(repo.folder, "old.txt"), join(repo.folder, "renamed.txt"));
  rmSync(join(repo.folder, "deleted"));
  chmodSync(join(repo.folder, "script"), 0o755);
  utimesSync(join(repo.folder, "touched"), 1, 1);

  expect(await changes()).toMatchObject({
    branch: "naïve/work",
    head,
    base: repo.first,
    files: [
      { path: "committed", kind: "modified", stages: ["committed"], added: 1, removed: 1 },
      { path: "deleted", kind: "deleted", stages: ["unstaged"], added: 0, removed: 1 },
      { path: "logo.png", kind: "added", stages: ["untracked"], binary: true },
      { path: "renamed.txt", oldPath: "old.txt", kind: "renamed", stages: ["unstaged", "untracked"], added: 0 },
      { path: "script", kind: "modified", modes: ["100644", "100755"] },
      { path: "src/new.ts", kind: "added", stages: ["untracked"], added: 1 },
      { path: "staged", kind: "modified", stages: ["staged"] },
      { path: "unstaged", kind: "modified", stages: ["unstaged"], added: 1, removed: 0 },
    ],
  });
  expect(await diff({ path: "src/new.ts" })).toBe("@@ -0,0 +1 @@\n+one\n\\ No newline at end of file\n");
  await expect(diff({ path: "debug.log" })).rejects.toThrow("The file debug.log is not among the changes.");
});

test("where a conversation began outlives the agent's process and a clear, and a fork has it too", async () => {
  const repo = repository({ a: "1\n" });
  const onPrompt = (prompt) => prompt.syncConversation({ runtimeSessionId: "session" });
  const options = { onPrompt, sessions: { fork: () => "copy" } };
  const { hub, client, agent, agentId, keys, conversationId, ask, clear, changes } = await begunIn(
    repo.folder,
    options,
  );
  const second = repo.commit({ a: "2\n" });
  await agent.stop();
  await expect(changes()).rejects.toMatchObject({ code: "agent_offline" });
  const successor = await serveAgent({ hubUrl: hub.url, agentId, keys, folder: repo.folder, ...options });
  onTestFinished(() => successor.stop({ graceMs: 0 }));
  await clear();
  await (await ask("again")).ended();
  const [fork, later] = [await client.forkConversation(conversationId), await client.createConversation(agentId)];
  await (await ask("first", later.id)).ended();

  for (const id of [conversationId, fork.id]) {
    expect(await client.getChanges(id)).toMatchObject({ base: repo.first, files: [{ path: "a" }] });
  }
  expect(await client.getChanges(later.id)).toMatchObject({ base: second, files: [] });
});

test("sends a list again only when it has changed, even by an edit of the same size", async () => {
  const repo = repository({ a: "1\n" });
  const { changes } = await begunIn(repo.folder);
  repo.write({ a: "2\n" });
  const known = await changes();
  expect(await changes({ known })).toBe(known);
  repo.write({ a: "3\n" });
  expect((await changes({ known })).files[0].version).not.toBe(known.files[0].version);
});

test("cuts a long diff into pages and a long list to what fits, and says so", async () => {
  const repo = repository({});
  const { changes, diff } = await begunIn(repo.folder, {}, { limits: { agentAnswerBytes: 16_384 } });
  const text = `${numberedLines(300, "строка")}${"😀".repeat(1200)}\n`;
  repo.write({ long: text, ...Object.fromEntries(Array.from({ length: 199 }, (_, n) => [`many/${n}`, ""])) });
  const { files, omitted } = await changes();
  expect(omitted).toBeGreaterThan(0);
  expect(files.length + omitted).toBe(200);
  expect(await diff({ path: "long" })).toBe(`@@ -0,0 +1,301 @@\n${text.replace(/^(?=.)/gm, "+")}`);
});

test("shows nothing outside the folder, through .. or a symbolic link", async () => {
  const repo = repository({ "app/in": "1\n", "app/linked/secret": "old\n", beside: "1\n" });
  const outside = scratchFolder();
  writeFileSync(join(outside, "secret"), "private\n");
  const { changes, diff, paths } = await begunIn(join(repo.folder, "app"));
  repo.write({ "app/in": "2\n", "app/new": "1\n", beside: "2\n", "new-beside": "1\n" });
  rmSync(join(repo.folder, "app/linked"), { recursive: true });
  symlinkSync(outside, join(repo.folder, "app/linked"));

  expect((await changes()).files.map(({ path, stages }) => `${path} ${stages}`)).toEqual([
    "in unstaged",
    "linked untracked",
    "linked/secret unstaged",
    "new untracked",
  ]);
  expect(await diff({ path: "linked" })).toContain(`+${outside}\n`);
  expect(await diff({ path: "linked/secret" })).toBe("@@ -1 +0,0 @@\n-old\n");
  for (const path of ["../beside", "linked/../../beside", join(repo.folder, "beside"), "", "."]) {
    await expect(diff({ path })).rejects.toThrow("stay inside it");
    await expect(diff({ path: "in", oldPath: path })).rejects.toThrow("stay inside it");
  }
  await expect(diff({ path: ":/beside" })).rejects.toThrow("not among the changes");
  expect(await paths("beside")).toEqual([]);
  expect(await paths("../")).toEqual([]);
});

test("completes paths, the best first, without ignored or deleted files", async () => {
  const repo = repository({
    ".gitignore": "dist\n",
    "src/app.ts": "",
    "src/deep/mapper.ts": "",
    "app.md": "",
    apple: "",
  });
  const { paths, client, agentId } = await begunIn(repo.folder);
  repo.write({ "dist/app.js": "", "src/A new page.ts": "" });
  rmSync(join(repo.folder, "apple"));
  expect(await paths("APP")).toEqual(["app.md", "src/app.ts", "src/deep/mapper.ts"]);
  expect(await paths("src/")).toEqual(["src/A new page.ts", "src/app.ts", "src/deep/", "src/deep/mapper.ts"]);
  expect(await client.findPaths(agentId, "sdmap")).toEqual(["src/deep/mapper.ts"]);
});

test("says plainly what is missing: a repository, a commit, the first commit, git or the folder", async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "a"), "1\n");
  symlinkSync(repository({ away: "" }).folder, join(folder, "link"));
  const { changes, paths, ask, client, agentId } = await begunIn(folder);
  await expect(changes()).rejects.toThrow(`The folder ${folder} is not in a git repository.`);
  expect(await paths("")).toEqual(["a", "link"]);

  const repo = repository(undefined, folder);
  const files = [{ path: "a", kind: "added" }, { path: "link" }];
  expect(await changes()).toMatchObject({ branch: "main", note: expect.stringContaining("has no commit yet"), files });
  repo.commit();
  expect(await changes()).toMatchObject({ files: files.map((file) => ({ ...file, stages: ["committed"] })) });

  const { id } = await client.createConversation(agentId);
  await (await ask("begin", id)).ended();
  rmSync(join(folder, ".git"), { recursive: true });
  repository({ b: "" }, folder);
  expect(await client.getChanges(id)).toMatchObject({ note: expect.stringContaining("began is gone"), files: [] });

  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("PATH", folder);
  await expect(changes()).rejects.toThrow("Git is not installed on the agent's machine.");
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
  await expect(changes()).rejects.toThrow(`The folder ${folder} no longer exists.`);
  await expect(paths("")).rejects.toThrow("no longer exists");
});

test("a list may have more values than one request, and an answer that the hub refuses fails at once", async () => {
  const repo = repository({});
  const sessions = { list: () => ({ sessions: Array(500).fill({ id: "a" }) }), history: () => [] };
  const { changes, client, agentId } = await begunIn(repo.folder, { sessions }, { limits: { jsonValues: 300 } });
  repo.write(Object.fromEntries(Array.from({ length: 100 }, (_, n) => [n, ""])));
  expect((await changes()).files).toHaveLength(100);
  await expect(client.listSessions(agentId)).rejects.toThrow("has more than 300 values");
});
