import { expect, test } from "vitest";
import { startAcpAgent } from "waggle-harness/acp";
import { scratchFolder } from "../support/hub.js";
import { acpStage, running, SCRIPTED_AGENT } from "./stage.js";

const shell = (script) => ({ command: "sh", args: ["-c", script] });
const scripted = (settings) => ({
  command: process.execPath,
  args: [SCRIPTED_AGENT],
  env: { SCRIPTED_AGENT: JSON.stringify(settings) },
});

test.each([
  ["does not exist", { command: "no-such-agent" }, /^"no-such-agent" was not found; install it/],
  ["is not executable", { command: SCRIPTED_AGENT }, /cannot be run: it is not an executable file/],
  ["has no folder", { command: "sh", cwd: "/no/such/folder" }, /could not be started in \/no\/such\/folder/],
  [
    "prints its usage",
    shell("echo Usage: tool; echo bad flag >&2; exit 2"),
    /does not speak ACP: it exited with code 2, and printed "Usage: tool".*standard error:\nbad flag$/,
  ],
  ["echoes", { command: "cat" }, /does not speak ACP: it answered initialize with an error/],
  ["floods", { command: "yes" }, /does not speak ACP: it wrote only text that is not JSON-RPC, and printed "y"/],
  [
    "stays silent",
    { ...shell("sleep 600"), startTimeoutMs: 100 },
    /does not speak ACP: it did not answer within 0.1 s/,
  ],
  ["speaks another version", scripted({ version: 7 }), /speaks ACP version 7, not 1/],
  [
    "wants a login",
    scripted({ wantsLogin: true }),
    /wants a login \(Authentication required\).*Sign in with a browser/,
  ],
  [
    "opens sessions while it is logged out",
    scripted({ capabilities: { auth: { status: {} } } }),
    /wants a login \(Authentication required\)/,
  ],
  [
    "has only a way to log in that would replace the stored login",
    scripted({ wantsLogin: true, authMethods: [{ id: "gemini-api-key", name: "Key" }] }),
    /wants a login/,
  ],
])("says so when a command %s", async (_, launch, message) => {
  await expect(startAcpAgent({ cwd: scratchFolder(), ...launch })).rejects.toThrow(message);
});

test("has an agent that wants a login use its API key", async () => {
  const { chat, received } = await acpStage({ wantsLogin: true, authMethods: [{ id: "api-key", name: "Key" }] });
  expect((await chat.ask([["say", "in"]])).body).toBe("in");
  expect(received("authenticate")).toEqual([{ methodId: "api-key" }]);
});

test("reports noise on standard output once, and goes on", async () => {
  const { chat, errors } = await acpStage({ banner: "Welcome!\r\n" });
  const reply = await chat.ask([
    ["print", '{"level":"info"}\nworking… '],
    ["say", "hello"],
  ]);
  expect(reply).toMatchObject({ state: "completed", body: "hello" });
  expect(errors).toEqual([expect.stringMatching(/not ACP on its standard output.*"Welcome!"/)]);
});

test("ends what an agent has left behind when it exits", async () => {
  const { chat, received } = await acpStage();
  expect((await chat.ask([["spawnChildren"], ["exit", 1]])).state).toBe("failed");
  expect(received("processes")[0]).toHaveLength(5);
  await expect.poll(() => running(received("processes")[0])).toEqual([]);
});
