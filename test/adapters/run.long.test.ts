import { existsSync, mkdirSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { expectFailure, waggleOn } from "../cli/waggle.js";
import { ADMIN_KEY, scratchFolder, testHub } from "../support/hub.js";
import { clientOf, conversationWith, receivedIn, running, SCRIPTED_AGENT } from "./stage.js";

// Some of these start five commands, one after another.
vi.setConfig({ testTimeout: 180_000 });

const AGENT = ["--", process.execPath, SCRIPTED_AGENT];
const modes = { currentModeId: "default", availableModes: ["default", "yolo"].map((id) => ({ id, name: id })) };
const SETTINGS = {
  SCRIPTED_AGENT: JSON.stringify({ capabilities: { loadSession: true }, offer: { modes } }),
  SHELL: "/bin/sh",
};

function project(name = "shop") {
  const folder = join(scratchFolder(), name);
  mkdirSync(folder);
  return folder;
}

/** `waggle run` on the local hub, once it has printed its link. */
async function runLocally(dataDir, cwd, flags = []) {
  const waggle = waggleOn(dataDir, { ...SETTINGS, WAGGLE_ADMIN_KEY: ADMIN_KEY });
  const run = waggle.start(["run", "--port", "0", ...flags, ...AGENT], { cwd });
  const [, name, hubUrl] = await run.printed(/Agent "(\S+)" is online at (\S+),.*#sign-in=\S+/s);
  const client = clientOf(hubUrl);
  const { id: agentId } = (await client.listAgents()).find((agent) => agent.name === name);
  return { ...run, name, hubUrl, client, agentId, chat: await conversationWith(client, agentId) };
}

test("starts a hub, keeps its secrets from the agent, and comes back as the same agent with its session", async () => {
  const [dataDir, cwd] = [scratchFolder(), project()];
  const first = await runLocally(dataDir, cwd);
  expect(first.name).toBe("shop-scripted-agent");
  const { body: environment } = await first.chat.ask([["tellEnvironment"]]);
  expect(JSON.parse(environment)).toMatchObject({ PATH: process.env.PATH, SHELL: "/bin/sh" });
  expect(environment).not.toMatch(new RegExp(`"WAGGLE_|${ADMIN_KEY}`));
  const busy = await first.chat.start([["tellSession"], ["untilCancelled"]]);
  const { text: sessionId } = await busy.speaks();
  expect(await first.kill("SIGINT")).toMatchObject({ code: 0, stderr: "" });

  const { client, agentId } = await runLocally(dataDir, cwd);
  expect(agentId).toBe(first.agentId);
  expect(await client.getMessage(first.chat.id, busy.replyId)).toMatchObject({ state: "streaming", body: sessionId });
  await expect.poll(() => receivedIn(cwd, "session/load")).toMatchObject([{ sessionId }]);
  expect(readdirSync(cwd)).toEqual(["received.jsonl"]);
  const keys = readdirSync(join(dataDir, "agents")).map((file) => statSync(join(dataDir, "agents", file)));
  expect(keys.map(({ mode }) => mode & 0o777)).toEqual([0o600]);
});

test.each(["SIGTERM", "SIGKILL"])("leaves no process or attached file behind after %s", async (signal) => {
  const cwd = project();
  const run = await runLocally(scratchFolder(), cwd);
  await run.chat.ask([["spawnChildren"]], await run.chat.attach(new File([Uint8Array.of(0)], "a.bin")));
  const attachment = new URL(receivedIn(cwd, "session/prompt")[0].prompt.at(-1).uri);
  expect(existsSync(attachment)).toBe(true);
  const [pids] = receivedIn(cwd, "processes");
  expect(running(pids)).toHaveLength(5);
  await run.kill(signal);
  await expect.poll(() => running(pids)).toEqual([]);
  const [socket] = receivedIn(cwd, "session/new")[0].mcpServers[0].env;
  await expect.poll(() => [socket.value, attachment].map(existsSync)).toEqual([false, false]);
});

test("prints the standard error of an agent that has died, which the conversation does not show", async () => {
  const run = await runLocally(scratchFolder(), project());
  const reply = await run.chat.ask([
    ["complain", "key sk-123 is spent"],
    ["exit", 3],
  ]);
  expect(JSON.stringify(reply)).not.toContain("sk-123");
  await run.printed(/exited with code 3.*key sk-123 is spent/s);
});

test("starts conversations in the mode that it is given, and says that this one does not ask", async () => {
  const run = await runLocally(scratchFolder(), project(), ["--mode", "yolo"]);
  expect(run.output.stdout).toContain('start in the mode "yolo", which acts without asking');
  await run.chat.ask([]);
  expect((await run.chat.offer()).settings).toMatchObject([{ value: "yolo" }]);
});

test("ends in good order when its terminal is closed", async () => {
  const dataDir = scratchFolder();
  const run = await runLocally(dataDir, project());
  expect(await run.kill("SIGHUP")).toMatchObject({ code: 0, stderr: "" });
  expectFailure(await waggleOn(dataDir).run(["agents", "list"]), /no hub is running/);
});

test("a second project joins as a second agent, and takes the hub over with its settings", async () => {
  const dataDir = scratchFolder();
  const first = await runLocally(dataDir, project(), ["--public-url", "https://hub.example"]);
  const second = await runLocally(dataDir, project());
  expect(second).toMatchObject({ hubUrl: first.hubUrl, name: `${first.name}-2` });
  await first.kill("SIGINT");
  await second.printed(/this one hosts it now/);
  expect(await second.chat.ask([["say", "still here"]])).toMatchObject({ state: "completed", body: "still here" });
  expect((await second.client.me()).hubUrl).toBe("https://hub.example");
});

test("shares a shell in the agent's folder with --terminal, whose jobs end with it", async () => {
  const { client, agentId, kill } = await runLocally(scratchFolder(), project("atelier"), ["--terminal"]);
  let screen = "";
  const onOutput = (bytes) => {
    screen += Buffer.from(bytes);
  };
  const terminal = await client.openTerminal({ agentId, mode: "control", onOutput });
  onTestFinished(() => terminal.close());
  terminal.write('nohup sleep 600 & echo "job $! in $(basename $PWD)"\r');
  await expect.poll(() => screen).toContain("in atelier");
  const job = screen.match(/job (\d+)/)[1];
  expect(running([job])).toEqual([job]);
  await kill("SIGTERM");
  await expect.poll(() => running([job])).toEqual([]);
});

test("ends when it is revoked, joins anew when run again, and refuses a name that is taken", async () => {
  const hub = await testHub();
  const cwd = project();
  const first = await runLocally(hub.dataDir, cwd, ["--name", "coder"]);
  await first.client.revokeAgent(first.agentId);
  expect(await first.exited).toMatchObject({ code: 1, stderr: expect.stringMatching(/revoked/) });
  const again = await runLocally(hub.dataDir, cwd, ["--name", "coder"]);
  expect(again.agentId).not.toBe(first.agentId);
  expect(again.output.stderr).toMatch(/was revoked, so it joins as a new one/);
  const clash = await waggleOn(hub.dataDir).run(["run", "--name", "Coder", ...AGENT], { cwd: project() });
  expect(clash).toMatchObject({ code: 1, stderr: expect.stringMatching(/already an agent named "Coder"/) });
});

test("joins another hub with a token, and from then on without one, until it is revoked", async () => {
  const hub = await testHub();
  const client = clientOf(hub.url);
  const [waggle, cwd] = [waggleOn(scratchFolder()), project()];
  const run = (...flags) => waggle.start(["run", "--hub", `${hub.url}/`, ...flags, ...AGENT], { cwd });
  expect((await run().exited).stderr).toMatch(/is not enrolled yet.*--token/);
  expect((await run("--token", "wrong").exited).stderr).toMatch(/enrolment token/);
  const { id, enrollToken } = await client.addAgent({ name: "far" });
  const chat = await conversationWith(client, id);
  const enrolling = run("--token", enrollToken);
  expect((await chat.ask([["say", "one"]])).body).toBe("one");
  await enrolling.printed(/is online/);
  expect((await enrolling.kill("SIGTERM")).code).toBe(0);
  const repeating = run("--token", "another");
  await repeating.printed(`already enrolled as ${id}, so --token is not used`);
  await repeating.printed(/is online/);
  await repeating.kill("SIGTERM");
  const remembering = run();
  expect((await chat.ask([["say", "two"]])).body).toBe("two");
  await client.revokeAgent(id);
  await remembering.exited;
  expect((await run().exited).stderr).toMatch(/has been revoked.*--token/);
});

test("names a bad command or flag in one line, and adds no agent", async () => {
  const hub = await testHub();
  const waggle = waggleOn(hub.dataDir);
  const missing = await waggle.run(["run", "--", "no-such-agent"]);
  expectFailure({ ...missing, stdout: "" }, /"no-such-agent" was not found/);
  expectFailure(await waggle.run(["run", "qwen", "--acp"]), /put "--" before the agent's command/);
  expectFailure(await waggle.run(["run", "--token", "t", ...AGENT]), /--token needs --hub/);
  expectFailure(await waggle.run(["run", "--hub", "example.com", ...AGENT]), /must be a URL/);
  expect(await clientOf(hub.url).listAgents()).toEqual([]);
});
