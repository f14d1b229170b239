import { expect, test } from "vitest";
import { served } from "../harness/agent.js";
import { testHub } from "../support/hub.js";
import { COMMANDS, SETTINGS } from "../support/settings.js";
import { expectFailure, waggleFor } from "./waggle.js";

async function offering() {
  const hub = await testHub();
  const { agentId } = await served(
    hub,
    ({ reply, settings, runtimeSessionId = "none" }) =>
      reply.appendBody(`${settings.mode} ${settings.model} ${runtimeSessionId}`),
    {
      settings: SETTINGS,
      commands: [...COMMANDS, { name: "loud", description: "\x1b[2Jtwo\nlines" }],
      sessions: {
        list: ({ cursor }) =>
          cursor ? { sessions: [{ id: "s2" }] } : { sessions: [{ id: "s1", title: "One" }], nextCursor: "2" },
        history: () => [{ role: "user", content: "hello" }],
        fork: () => "s3",
      },
    },
  );
  const waggle = waggleFor(hub);
  return { hub, agentId, waggle, ask: (...args) => waggle.run(["ask", agentId, ...args]) };
}

test("waggle ask lists settings and commands, chooses settings, and marks a mode that does not ask", async () => {
  const { hub, agentId, ask } = await offering();
  const { stdout } = await ask("--settings");
  expect(stdout).toMatch(/^mode=ask +\* +Ask first\nmode=plan +Plan\nmode=free +Free \(does not ask\)$/m);
  expect(stdout).toMatch(/^\/loud +␛\[2Jtwo lines$/m);
  expect(await ask("--set", "mode=plan", "--set", "model=large", "go")).toMatchObject({
    stdout: "plan large none",
    stderr: "",
  });
  expect((await ask("-c", "--set", "mode=free", "--settings")).stdout).toMatch(/^mode=free +\*/m);
  expect(await ask("-c", "go")).toMatchObject({
    stdout: "free large none",
    stderr: expect.stringContaining("does not ask"),
  });

  expectFailure(await ask("--set", "mode=other", "go"), /"other" is not offered.*ask, plan, free/);
  expect((await ask("--set", "mode", "go")).stderr).toMatch(/ID=VALUE/);
  expect((await hub.api("GET", `/agents/${agentId}/conversations`)).conversations).toHaveLength(2);
});

test("the command line lists an agent's sessions, continues one and forks it", async () => {
  const { agentId, waggle, ask } = await offering();
  expect((await ask("--session", "s1", "go")).stdout).toBe("ask small s1");
  const { stdout } = await waggle.run(["conversations", "sessions", agentId]);
  const [, id] = /^s1 +- +(conv_\w+) +One\ns2 +- +- +Untitled$/m.exec(stdout);
  const fork = (await waggle.run(["conversations", "fork", id])).stdout.trim();
  expect((await ask("--conversation", fork, "go")).stdout).toBe("ask small s3");
});
