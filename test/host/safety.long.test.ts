import { mkdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { SCOPES } from "waggle-harness/client";
import { agentStage, clientOf } from "../adapters/stage.js";
import { scratchFolder } from "../support/hub.js";
import { repository } from "../support/repository.js";
import { hostStage } from "./stage.js";

test("no user token or share link can browse, start an agent, use a terminal or learn a folder", async () => {
  const { hub, client, agentId, root, converse, received } = await hostStage({ args: ["--terminal"] });
  const chat = await converse();
  const tokens = [await hub.userToken("ada", [agentId], { scopes: SCOPES }), (await client.createShare(chat.id)).token];
  const [user, guest] = tokens.map((token) => clientOf(hub.url, token));
  for (const other of [user, guest]) {
    const tries = [
      other.getHost(agentId),
      other.listFolders(agentId, root),
      other.getHostOffer(agentId),
      other.createConversation(agentId),
      other.createConversation(agentId, { workspace: { folder: root, agent: "scripted" } }),
      other.listSessions(agentId, { folder: root }),
      other.continueSession(agentId, "desk", { folder: root }),
      other.forkConversation(chat.id),
      other.send(chat.id, "hi"),
      other.getChanges(chat.id),
      other.getWorktreeStanding(chat.id),
      other.openTerminal({ agentId, conversationId: chat.id, mode: "watch", onOutput() {} }),
    ];
    for (const { reason } of await Promise.allSettled(tries)) expect([403, 404]).toContain(reason?.status);
  }
  await expect(converse({}, { userId: "ada" })).rejects.toThrow("cannot belong to a user");
  expect(received("initialize")).toHaveLength(1);

  const view = guest.watchConversation(chat.id);
  const unsubscribe = view.subscribe(() => {});
  await expect.poll(() => view.getSnapshot().connection).toBe("connected");
  await client.renameConversation(chat.id, "Renamed");
  await expect.poll(() => view.getSnapshot().conversation?.title).toBe("Renamed");
  const exported = await (await guest.exportConversation(chat.id, "json")).text();
  expect(JSON.stringify([view.getSnapshot(), await guest.listMessages(chat.id), exported])).not.toContain(root);
  unsubscribe();
});

test("keeps every path inside its roots, and takes only the name of an agent", async () => {
  const stage = await hostStage();
  const { client, agentId, root, shop, converse, received } = stage;
  const outside = realpathSync(scratchFolder());
  mkdirSync(join(outside, "inner"));
  symlinkSync(outside, join(root, "out"));
  symlinkSync(join(outside, "inner"), join(root, "deep"));
  symlinkSync(join(shop.folder, "app"), join(root, "in"));
  for (const folder of [
    "..",
    "shop/../..",
    outside,
    `../${basename(outside)}`,
    "out",
    "out/inner",
    "deep/..",
    `${root}x`,
  ]) {
    await expect(client.listFolders(agentId, folder), folder).rejects.toThrow(/this host's roots/);
    await expect(converse({ folder }), folder).rejects.toThrow(/this host's roots/);
    await expect(client.listSessions(agentId, { folder }), folder).rejects.toThrow(/this host's roots/);
  }
  await expect(converse({ folder: "shop\0" })).rejects.toThrow(/NUL/);
  await expect(converse({ agent: "sh -c id" })).rejects.toThrow('This host has no agent "sh -c id". It has: scripted.');
  await expect(converse({ worktree: { path: outside, branch: "main" } })).rejects.toMatchObject({ status: 400 });
  expect(received("initialize")).toEqual([]);
  const listing = await client.listFolders(agentId, root);
  expect([listing.parent, ...listing.folders.map(({ path }) => basename(path))]).toEqual([undefined, "shop", "in"]);

  const [swapped, unlisted] = [await converse({ folder: "in" }), await converse({ folder: root })];
  expect(swapped.path).toBe(join(shop.folder, "app"));
  rmSync(swapped.path, { recursive: true });
  symlinkSync(outside, swapped.path);
  const refused = { state: "failed", parts: [{ data: { message: expect.stringMatching(/this host's roots/) } }] };
  expect(await swapped.ask("hi")).toMatchObject(refused);
  await expect(client.getChanges(swapped.id)).rejects.toThrow(/this host's roots/);

  mkdirSync(join(shop.folder, "docs"));
  await stage.run.kill("SIGTERM");
  await expect(client.getHost(agentId)).rejects.toThrow("laptop is offline; try again when it is back");
  await expect(converse()).rejects.toThrow("laptop is offline; try again when it is back");
  await stage.start([join(shop.folder, "docs")]);
  expect(await unlisted.ask("hi")).toMatchObject(refused);
  expect((await client.getHost(agentId)).recent).toEqual([]);
  await expect(converse({ folder: undefined, worktree: true })).rejects.toThrow(/begins outside this host's roots/);
  expect(received("session/prompt")).toEqual([]);
});

test("says in a sentence why a folder can have no worktree, or has gone", async () => {
  const { client, agentId, root, converse } = await hostStage();
  const { folder } = repository(undefined, join(root, "new"));
  const problem = `The repository of ${folder} has no commit yet.`;
  expect(await client.listFolders(agentId, folder)).toMatchObject({ repository: true, worktreeProblem: problem });
  await expect(converse({ folder, worktree: true })).rejects.toThrow(problem);
  await expect(converse({ folder: root, worktree: true })).rejects.toThrow(
    `The folder ${root} is not in a git repository.`,
  );

  const chats = [await converse({ folder }), await converse({ folder })];
  expect(chats.map(({ path }) => path)).toEqual([folder, folder]);
  rmSync(folder, { recursive: true });
  const message = `There is no folder ${folder} inside this host's roots.`;
  expect(await chats[0].ask("hi")).toMatchObject({ state: "failed", parts: [{ data: { message } }] });
});

test("works without git, and says that it is missing", async () => {
  const { shop, converse } = await hostStage({ programs: [] });
  await expect(converse({ worktree: true })).rejects.toThrow("Git is not installed");
  expect(await (await converse()).tells("tellFolder")).toBe(shop.folder);
});

test("an agent that is no host takes no workspace", async () => {
  const { client, agentId, serve } = await agentStage();
  await serve({ onPrompt() {} });
  await expect(client.createConversation(agentId, { workspace: { folder: "/" } })).rejects.toThrow(/is not a host/);
});
