import { chmodSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { isHost } from "waggle-harness/client";
import { askFor, running } from "../adapters/stage.js";
import { expectFailure, folderWith, waggleOn } from "../cli/waggle.js";
import { scratchFolder } from "../support/hub.js";
import { appViewer } from "../support/terminal.js";
import { hostStage, pathWith, SCRIPTED } from "./stage.js";

test("gives each conversation its folder, settings and commands, and keeps them through a fork and a clear", async () => {
  const { client, agentId, root, shop, converse, chatIn, received } = await hostStage();
  expect((await client.listAgents()).map(isHost)).toEqual([true]);
  const offer = { settings: [{ id: "model", value: "small" }], commands: [{ name: "review" }] };
  expect(await client.getHostOffer(agentId)).toMatchObject(offer);
  expect(received("session/new").filter(({ cwd }) => cwd.startsWith(root))).toEqual([]);

  const chat = await converse({ folder: "shop/app" }, { settings: { model: "large" }, idempotencyKey: "once" });
  const other = await converse({ folder: undefined });
  expect(await other.offer()).toMatchObject(offer);
  expect((await converse({}, { idempotencyKey: "once" })).id).toBe(chat.id);
  expect([await chat.tells("tellFolder"), await other.tells("tellFolder")]).toEqual([join(shop.folder, "app"), root]);
  expect([await chat.tells("tellSettings"), await other.tells("tellSettings")]).toEqual(["large", "small"]);
  expect(await client.getHost(agentId)).toEqual({
    agents: ["scripted"],
    roots: [{ path: root, repository: false }],
    recent: [root, chat.path].map((path) => ({ path, repository: false, agent: "scripted" })),
    repositories: [{ path: shop.folder, repository: true }],
  });

  const session = await chat.tells("tellSession");
  const fork = await chatIn(await client.forkConversation(chat.id));
  await client.clearConversation(chat.id);
  await expect.poll(() => received("session/delete")).toEqual([{ sessionId: session }]);
  for (const each of [fork, chat]) {
    expect(await each.offer()).toMatchObject({ ...offer, settings: [{ value: "large" }] });
    expect([await each.tells("tellFolder"), await each.tells("tellSettings")]).toEqual([chat.path, "large"]);
    expect(await each.tells("tellSession")).not.toBe(session);
  }
});

test("ends an idle agent but not one at work, and brings it back with its session", async () => {
  const { converse, received } = await hostStage({ args: ["--idle-minutes", "0.002"] });
  const [working, idle] = [await converse({ worktree: true }), await converse({ worktree: false })];
  const reply = await working.start([["tellProcess"], askFor({})]);
  await reply.asks();
  const session = await idle.tells("tellSession");
  const pid = await idle.tells("tellProcess");
  await expect.poll(() => running([pid])).toEqual([]);
  expect(await idle.ask([["tellSession"]])).toMatchObject({ body: session, parts: [] });
  expect(received("session/load").at(-1)).toMatchObject({ sessionId: session, cwd: idle.path });
  await reply.answer("allow_once");
  expect((await reply.ended()).state).toBe("completed");
});

test("goes on with a turn, and opens each terminal in its own folder again, after it was killed", async () => {
  const stage = await hostStage({ args: ["--terminal"] });
  const { hub, agentId, client, converse } = stage;
  const chats = [await converse(), await converse()];
  const viewers = await Promise.all(chats.map(({ id }) => appViewer(hub, agentId, { conversationId: id })));
  async function showFolders(mark) {
    for (const [index, viewer] of viewers.entries()) {
      await expect.poll(() => viewer.session.state.controlling).toBe(true);
      viewer.session.write(`echo ${mark} "$PWD".\r`);
      await viewer.shows(`${mark} ${chats[index].path}.`);
    }
  }
  await showFolders("a");
  const reply = await chats[1].start([["tellProcess"], ["forEver"]]);
  await reply.speaks();
  const { body: pid } = await client.getMessage(chats[1].id, reply.replyId);

  await stage.run.kill();
  await expect.poll(() => running([pid])).toEqual([]);
  await stage.start();
  await reply.answer("allow_once");
  expect(await reply.ended()).toMatchObject({
    state: "completed",
    body: expect.stringContaining("continue from there"),
  });
  expect(stage.received("session/load")).toMatchObject([{ cwd: chats[1].path }]);
  await showFolders("b");

  await client.archiveConversation(chats[0].id);
  await expect.poll(() => viewers[0].session.state.online).toBe(false);
  await expect(appViewer(hub, agentId, { conversationId: chats[0].id })).rejects.toThrow(/archived/);
  await expect(appViewer(hub, agentId)).rejects.toThrow(/a terminal for each conversation/);
});

test("waggle attach opens the terminal of the conversation that it names, or says why it cannot", async () => {
  const { client, converse, waggle } = await hostStage({ args: ["--terminal"] });
  const [apart] = [await converse({ worktree: true }), await converse({ worktree: false })];
  const terminal = waggle.onTerminal(["attach", "laptop", "--conversation", apart.id]);
  await expect.poll(terminal.output).toMatch(/[#$] /);
  terminal.type("pwd\r");
  await terminal.shows(apart.path);
  terminal.type("\x1d");
  expect(await terminal.exited).toBe(0);

  const watch = (name) => waggle.run(["attach", name, "--watch", "--conversation", apart.id]);
  await client.archiveConversation(apart.id);
  expect(await watch("laptop")).toMatchObject({ code: 1, stderr: expect.stringContaining("archived conversation") });
  await client.addAgent({ name: "plain" });
  expectFailure(await watch("plain"), /plain is not a host/);
});

test("waggle ask chooses the folder, the agent, a worktree, settings and a session", async () => {
  const pages = (root) => ({ pages: [{ sessions: [{ sessionId: "desk", cwd: join(root, "shop"), title: "Begun" }] }] });
  const { waggle, shop, client, agentId } = await hostStage({ args: ["--agent", `other=${SCRIPTED}`], agent: pages });
  const ask = (...args) => waggle.run(["ask", "laptop", ...args], { cwd: shop.folder });
  const place = ["--folder", "shop", "--agent", "other"];
  expectFailure(await ask("hi"), /Choose an agent. It has: scripted, other/);
  expect((await ask("--agent", "other", "--settings")).stdout).toContain("model=large");

  const apart = await ask(
    "--folder",
    "./app",
    "--agent",
    "other",
    "--worktree",
    "--set",
    "model=large",
    '[["tellSettings"],["tellFolder"]]',
  );
  const [{ workspace }] = (await client.listConversations(agentId)).conversations;
  expect(workspace.worktree.path).toMatch(/shop-\w+\/app$/);
  expect(apart).toMatchObject({
    stdout: `large${workspace.worktree.path}`,
    stderr: expect.stringContaining(workspace.worktree.branch),
  });
  expect((await ask(...place, "--no-worktree", '[["tellFolder"]]')).stdout).toBe(shop.folder);

  expect((await waggle.run(["conversations", "sessions", "laptop", ...place])).stdout).toMatch(/desk.*Begun/);
  expect((await ask(...place, "--session", "desk", '[["tellSession"],["tellSettings"]]')).stdout).toBe("desksmall");
  const sessionsOf = async (agent) => (await client.listSessions(agentId, { folder: "shop", agent })).sessions;
  expect(await sessionsOf("other")).toMatchObject([{ conversationId: expect.any(String) }]);
  expect(await sessionsOf("scripted")).toEqual([{ id: "desk", title: "Begun" }]);
});

test("starts a hub, finds the agents on the PATH, and tells the owner why one does not start", async () => {
  const [root, dataDir, PATH] = [folderWith({ file: "" }), scratchFolder(), pathWith()];
  const waggle = waggleOn(dataDir, { PATH, SCRIPTED_AGENT: JSON.stringify({ wantsLogin: true }) });
  expectFailure(await waggle.run(["host", root]), /no coding agent is on the PATH/);
  expectFailure(await waggle.run(["host", join(root, "file")]), /is not a folder/);
  expectFailure(
    await waggle.run(["host", root, "--agent", "mine=missing --acp"]),
    /"missing" of --agent mine was not found/,
  );

  writeFileSync(join(PATH, "qwen"), `#!/bin/sh\nexec ${SCRIPTED}\n`);
  chmodSync(join(PATH, "qwen"), 0o755);
  const host = waggle.start(["host", root, "--port", "0"]);
  onTestFinished(() => host.kill("SIGTERM"));
  await host.printed(/Its agents: qwen\..*#sign-in=/s);
  expectFailure(await waggle.run(["ask", hostname().split(".")[0], "hi"]), /wants a login.*Sign in with a browser/);
  expect((await host.kill("SIGINT")).code).toBe(0);
});
