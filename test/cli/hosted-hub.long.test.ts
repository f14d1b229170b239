// `waggle demo` and the first `waggle run` each host a hub beside their agent.

import { expect, test } from "vitest";
import { clientOf, conversationWith, receivedIn, running, SCRIPTED_AGENT } from "../adapters/stage.js";
import { ADMIN_KEY, scratchFolder } from "../support/hub.js";
import { freePort } from "../support/process.js";
import { repository } from "../support/repository.js";
import { waggleOn } from "./waggle.js";

const RUN = ["run", "--", process.execPath, SCRIPTED_AGENT];

/** Starts the command, and answers as soon as its hub says that it is healthy. */
async function untilHealthy([command, ...args]) {
  const [port, cwd] = [await freePort(), scratchFolder()];
  const waggle = waggleOn(scratchFolder(), { WAGGLE_ADMIN_KEY: ADMIN_KEY, SHELL: "/bin/sh" });
  const host = waggle.start([command, "--port", String(port), ...args], { cwd });
  const url = `http://127.0.0.1:${port}`;
  const client = clientOf(url);
  await expect.poll(async () => (await fetch(`${url}/healthz`)).status, { interval: 1 }).toBe(200);
  return { host, cwd, client, agents: await client.listAgents() };
}

test.each([[["demo"]], [RUN]])("the hub is healthy only once its agent is online: %j", async (command) => {
  expect((await untilHealthy(command)).agents).toMatchObject([{ online: true }]);
});

test("revoking the agent of the run that hosts the hub ends the agent's processes, and not the hub", async () => {
  const { host, cwd, client, agents } = await untilHealthy(RUN);
  const [{ id }] = agents;
  const chat = await conversationWith(client, id);
  await chat.ask([["spawnChildren"]]);
  const [pids] = receivedIn(cwd, "processes");

  await client.revokeAgent(id);
  await host.printed(/The hub keeps running/);
  expect(running(pids)).toEqual([]);
  expect(await client.listConversations(id)).toMatchObject({ conversations: [{ id: chat.id }] });
  expect(await host.kill("SIGINT")).toMatchObject({ code: 0, stderr: expect.stringMatching(/revoked/) });
});

test("a run shows what has changed in its folder since a conversation began", async () => {
  const { cwd, client, agents } = await untilHealthy(RUN);
  const repo = repository({ a: "1\n" }, cwd);
  const chat = await conversationWith(client, agents[0].id);
  await chat.ask([]);
  repo.commit({ a: "2\n" });
  const { base, files } = await client.getChanges(chat.id);
  expect(base).toBe(repo.first);
  expect(
    await client.getFileDiff(
      chat.id,
      files.find(({ path }) => path === "a"),
    ),
  ).toEqual({ patch: "@@ -1 +1 @@\n-1\n+2\n" });
});
