import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { repository } from "../support/repository.js";
import { hostStage, untilGone } from "./stage.js";

function write(folder, path, text = "precious") {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), text);
}

test("gives a worktree by default only where another conversation is at work, also to two that start together", async () => {
  const { client, agentId, shop, converse } = await hostStage();
  const isDefault = async () => (await client.listFolders(agentId, "shop/app")).worktreeByDefault;
  expect(await isDefault()).toBe(false);
  const chats = await Promise.all([converse(), converse()]);
  const [apart, inPlace] = chats[0].branch ? chats : chats.toReversed();
  expect([await isDefault(), inPlace.path]).toEqual([true, shop.folder]);
  expect(await apart.tells("tellFolder")).toBe(apart.path);
  expect(shop.git("-C", apart.path, "status", "--short", "--branch")).toBe(`## ${apart.branch}\n`);

  write(apart.path, "new.txt");
  const changed = async ({ id }) => (await client.getChanges(id)).files.map(({ path }) => path);
  expect([await changed(apart), await changed(inPlace)]).toEqual([["new.txt"], []]);
  for (const { id } of chats) await client.archiveConversation(id);
  expect(await isDefault()).toBe(false);
});

test("removes a clean worktree, never work, and makes it again for the next prompt", async () => {
  const { client, shop, converse, run, branches } = await hostStage();
  shop.git("update-index", "--add", "--cacheinfo", `160000,${shop.first},vendor`);
  shop.git("commit", "-m", "Add a submodule");
  shop.git("config", "status.showUntrackedFiles", "no");
  const chat = await converse({ worktree: true });
  const git = (...args) => shop.git("-C", chat.path, ...args);
  const edit = () => write(chat.path, "README.md");
  const KEPT = [
    ["changes that are not committed", edit],
    ["changes that are not committed", () => write(chat.path, "new/file")],
    ["the ignored file or folder .env", () => write(chat.path, ".env")],
    ["files in the submodule vendor", () => write(chat.path, "vendor/file")],
    ["the file README.md", () => git("update-index", "--assume-unchanged", "README.md") + edit()],
    ["commits that are on no branch", () => git("checkout", "--detach") + edit() + git("commit", "-am", "Detached")],
  ];
  for (const [reason, work] of KEPT) {
    work();
    expect((await client.getWorktreeStanding(chat.id)).kept).toContain(reason);
    const before = run.output.stdout.length;
    await client.archiveConversation(chat.id);
    await expect.poll(() => run.output.stdout.slice(before)).toContain(`is kept, because it has ${reason}`);
    git("update-index", "--no-assume-unchanged", "README.md");
    git("checkout", "--force", chat.branch);
    git("clean", "-fdx");
    rmSync(join(chat.path, "vendor/file"), { force: true });
  }

  edit();
  git("commit", "-am", "Not merged");
  write(chat.path, "node_modules/library.js");
  await client.archiveConversation(chat.id);
  await run.printed(`The branch ${chat.branch} of ${shop.folder} is kept`);
  expect(existsSync(chat.path)).toBe(false);
  await expect(client.getChanges(chat.id)).rejects.toThrow(/worktree has been removed/);
  expect(await chat.tells("tellFolder")).toBe(chat.path);
  expect(readFileSync(join(chat.path, "README.md"), "utf8")).toBe("precious");

  shop.git("merge", chat.branch);
  expect(await client.getWorktreeStanding(chat.id)).toEqual({});
  await client.deleteConversation(chat.id);
  await expect.poll(branches).toEqual(["main"]);
  expect(shop.git("worktree", "list").trim().split("\n")).toHaveLength(1);
});

test("cleans up what was archived or deleted while it was away, but not what a fork still uses", async () => {
  const stage = await hostStage();
  const { client, converse, chatIn, branches } = stage;
  const [archived, deleted, source] = await Promise.all([1, 2, 3].map(() => converse({ worktree: true })));
  const [session] = await Promise.all([deleted, source].map((chat) => chat.tells("tellSession")));
  const fork = await chatIn(await client.forkConversation(source.id));
  expect((await client.getWorktreeStanding(source.id)).kept).toContain("another conversation");
  await stage.run.kill();
  await client.deleteConversation(source.id);
  await client.archiveConversation(archived.id);
  await client.deleteConversation(deleted.id);

  await stage.start();
  await expect.poll(branches).toEqual(["main", fork.branch]);
  expect([archived, deleted, fork].map(({ path }) => existsSync(path))).toEqual([false, false, true]);
  expect(stage.received("session/delete")).toContainEqual({ sessionId: session });
  await client.archiveConversation(fork.id);
  await untilGone(fork.path);
});

test("leaves no worktree of a conversation that was refused, and replaces one that was deleted by hand", async () => {
  const { client, agentId, converse, branches, received } = await hostStage();
  await expect(converse({ worktree: true }, { settings: { model: "huge" } })).rejects.toThrow(/"huge" is not offered/);
  await untilGone(received("session/new")[0].cwd);
  await expect.poll(branches).toEqual(["main"]);
  expect((await client.listConversations(agentId)).conversations).toEqual([]);

  const chat = await converse({ worktree: true });
  await chat.tells("tellSession");
  rmSync(chat.path, { recursive: true });
  expect(await chat.tells("tellFolder")).toBe(chat.path);
  expect(await chat.ask([["untilFile", "README.md"]])).toMatchObject({ state: "completed" });
});

test("runs none of a repository's programs, whatever its name", async () => {
  const { client, agentId, root, converse } = await hostStage();
  const odd = repository({ "-a b/файл\n1": "text", ".gitattributes": "* filter=x\n" }, join(root, "--force 店\n$(x)"));
  const program = join(odd.folder, ".git/hooks/post-checkout");
  for (const hook of ["post-checkout", "reference-transaction", "post-index-change"]) {
    writeFileSync(join(dirname(program), hook), `#!/bin/sh\n: > '${root}/ran'\n`, { mode: 0o755 });
  }
  for (const name of ["core.fsmonitor", "filter.x.smudge", "filter.x.clean"])
    odd.git("config", name, `: > '${root}/ran'`);

  const { folders } = await client.listFolders(agentId, odd.folder);
  expect(folders).toEqual([{ path: join(odd.folder, "-a b"), repository: false }]);
  const chat = await converse({ folder: folders[0].path, worktree: true });
  expect(await chat.tells("tellFolder")).toMatch(/\/worktrees\/force-x-\w+\/-a b$/);
  expect(readdirSync(chat.path)).toEqual(["файл\n1"]);
  await client.archiveConversation(chat.id);
  await untilGone(chat.path);
  await expect.poll(() => odd.git("branch", "--list", chat.branch)).toBe("");
  expect(existsSync(join(root, "ran"))).toBe(false);
  odd.git("checkout", "-b", "by-a-person");
  expect(existsSync(join(root, "ran"))).toBe(true);
});

test("goes on with work that was pushed or put on another branch, and begins anew once it is merged", async () => {
  const { client, shop, converse, branches } = await hostStage();
  const chat = await converse({ worktree: true });
  const git = (...args) => shop.git("-C", chat.path, ...args);
  async function changesAfterArchiving() {
    await client.archiveConversation(chat.id);
    await expect.poll(branches).not.toContain(chat.branch);
    await chat.tells("tellFolder");
    return (await client.getChanges(chat.id)).files.map(({ path }) => path);
  }
  await chat.tells("tellFolder");
  shop.commit({ "by-others.txt": "1" });
  expect(await changesAfterArchiving()).toEqual([]);

  write(chat.path, "README.md");
  git("commit", "-am", "Pushed");
  git("update-ref", "refs/remotes/origin/review", "HEAD");
  shop.commit({ "by-others.txt": "2" });
  expect(await changesAfterArchiving()).toEqual(["README.md"]);

  git("switch", "-c", "own");
  write(chat.path, "app/main.js");
  git("commit", "-am", "On its own branch");
  expect(await changesAfterArchiving()).toEqual(["README.md", "app/main.js"]);

  shop.git("merge", "own");
  expect(await changesAfterArchiving()).toEqual([]);
  expect(git("rev-parse", "HEAD")).toBe(shop.git("rev-parse", "HEAD"));
});

test("a worktree outlives the folder that it was made from", async () => {
  const { client, shop, converse, branches } = await hostStage();
  const chat = await converse({ folder: "shop/app", worktree: true });
  shop.git("switch", "--orphan", "empty");
  expect(existsSync(chat.workspace.folder)).toBe(false);
  expect(await chat.tells("tellFolder")).toBe(chat.path);
  expect(await client.getChanges(chat.id)).toMatchObject({ branch: chat.branch, files: [] });
  await client.archiveConversation(chat.id);
  await expect.poll(branches).toEqual(["main"]);
});

test("archiving and deleting from a shell say what is kept", async () => {
  const { converse, waggle } = await hostStage();
  const chat = await converse({ worktree: true });
  write(chat.path, "new.txt");
  for (const verb of ["archive", "delete"]) {
    const { stdout } = await waggle.run(["conversations", verb, chat.id]);
    expect(stdout).toContain(`The worktree ${chat.path} is kept`);
  }
});
