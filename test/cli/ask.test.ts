import { join } from "node:path";
import { expect, test } from "vitest";
import { holdLease } from "waggle-harness";
import { clientOf } from "../adapters/stage.js";
import { newKeys, stage } from "../client/stage.js";
import { aborted } from "../harness/agent.js";
import { processesOfOneAgent } from "../harness/processes.js";
import { enrolled, register } from "../support/plain-harness.js";
import { eventually } from "../support/process.js";
import { expectFailure, folderWith, waggleFor } from "./waggle.js";

const QUESTION = {
  title: "Delete it?",
  detail: "rm x",
  options: [
    { id: "yes", label: "Allow", kind: "allow_once" },
    { id: "no", label: "Reject", kind: "reject_once" },
  ],
};

async function asking() {
  const scene = await stage();
  return { ...scene, waggle: waggleFor(scene.hub) };
}

test("loads none of the large libraries that it has no use for", async () => {
  const { waggle } = await asking();
  const { stderr } = await waggle.run(["ask", "puppet", "--settings"], { env: { NODE_DEBUG: "esm" } });
  expect(stderr).toContain("/dist/cli/main.js");
  expect(stderr.match(/node_modules\/(@xterm|yjs|zod|kysely)\b/)?.[0]).toBeUndefined();
});

test("writes the body as it is to standard output, and tool calls to standard error", async () => {
  const { waggle, nextTurn } = await asking();
  const ask = waggle.start(["ask", "PUPPET", "two", "words"]);
  const turn = await nextTurn();
  expect(turn.prompt.text).toBe("two words");
  await turn.write("你\r\n\x1b[1m");
  await ask.printed("你");
  turn.reply.addPart({ type: "tool_use", id: "t", name: "look", arguments: { at: "it" } });
  turn.reply.addToolResult({ type: "tool_result", tool_use_id: "t", content: "two\nlines\x07" });
  await turn.write("\0😀");
  turn.finish();
  const stderr = '→ look {"at":"it"}\n← two lines␇\n';
  expect(await ask.exited).toMatchObject({ code: 0, stdout: "你\r\n\x1b[1m\0😀", stderr });
});

test("writes an agent's notice to standard error, in full", async () => {
  const { waggle, nextTurn } = await asking();
  const ask = waggle.start(["ask", "puppet", "go on"]);
  const turn = await nextTurn();
  const message = `${"Much was said. ".repeat(20)}The context was lost.`;
  turn.reply.addPart({ type: "custom", kind: "notice", data: { message } });
  turn.finish();
  expect(await ask.exited).toMatchObject({ code: 0, stdout: "", stderr: `! ${message}\n` });
});

test("makes control sequences harmless on a terminal, and ends the line", async () => {
  const { waggle, agentId } = await asking();
  const terminal = waggle.onTerminal(["ask", agentId, "echo \x1b]0;title\x07\x9b2J\rend"]);
  await terminal.shows("␛]0;title␇\ufffd2J␍end\r\n");
  expect(await terminal.exited).toBe(0);
});

test("takes a prompt from standard input, and names one that it cannot take", async () => {
  const { waggle } = await asking();
  const ask = (input) => waggle.run(["ask", "puppet"], { input });
  expect(await ask("\ufeffecho a\r\n\r\nb\r\n")).toMatchObject({ code: 0, stdout: "a\r\n\r\nb\r\n" });
  expectFailure(await ask("\ufeff \r\n"), /prompt is empty/);
  expectFailure(await ask(Buffer.from("\ufeffecho a", "utf16le")), /not UTF-8/);
  expectFailure(await ask("a".repeat(5_000_000)), /may hold \d+ bytes/);
});

test("goes on in a conversation, which export then prints", async () => {
  const { waggle, hub, id, stored } = await asking();
  await waggle.run(["ask", "puppet", "--conversation", id, "echo one"]);
  await waggle.run(["ask", "puppet", "--continue", "echo two"]);
  expect((await stored()).map(({ body }) => body)).toEqual(["echo one", "one", "echo two", "two"]);
  expect((await waggle.run(["export", "--agent", "puppet"])).stdout).toMatch(/^# echo one.*\ntwo\n$/s);
  expect(JSON.parse((await waggle.run(["export", id, "--format", "json"])).stdout).messages).toEqual(await stored());
  await hub.addAgent(newKeys(), "other");
  expectFailure(await waggle.run(["ask", "other", "--conversation", id, "hi"]), /another agent/);
});

test("attaches files", async () => {
  const { waggle, nextTurn } = await asking();
  const cwd = folderWith({ "shot.PNG": Buffer.from([0x89, 0]), notes: "text" });
  const ask = waggle.start(["ask", "puppet", "--attach", "shot.PNG", "--attach", join(cwd, "notes"), "look"], { cwd });
  const turn = await nextTurn();
  expect(turn.prompt.attachments).toMatchObject([
    { name: "shot.PNG", mimeType: "image/png", size: 2 },
    { name: "notes", mimeType: "text/plain", size: 4 },
  ]);
  turn.finish();
  expect(await ask.exited).toMatchObject({ code: 0 });
  expectFailure(await waggle.run(["ask", "puppet", "--attach", "missing", "look"], { cwd }), /cannot attach missing/);
});

test("Ctrl-C is Stop", async () => {
  const { waggle, nextTurn } = await asking();
  const ask = waggle.start(["ask", "puppet", "go"]);
  const turn = await nextTurn();
  await turn.write("so far");
  await ask.printed("so far");
  expect(await ask.kill("SIGINT")).toMatchObject({
    code: 130,
    stdout: "so far",
    stderr: "waggle: the reply was stopped\n",
  });
  expect(turn.prompt.signal.aborted).toBe(true);
});

test("exits with 1 when the reply fails", async () => {
  const { waggle, nextTurn } = await asking();
  const ask = waggle.start(["ask", "puppet", "go"]);
  await (await nextTurn()).reply.fail({ stopReason: "timeout" });
  expectFailure(await ask.exited, /failed \(timeout\)/);
});

test("shows why an agent's handler has failed", async () => {
  const { waggle, nextTurn } = await asking();
  const ask = waggle.start(["ask", "puppet", "go"]);
  const { reply } = await nextTurn();
  reply.addPart({ type: "custom", kind: "error", data: { message: "the model is down" } });
  await reply.fail({ stopReason: "error" });
  expect(await ask.exited).toMatchObject({ code: 1, stderr: expect.stringContaining("✗ the model is down") });
});

test("says that an agent is offline, and withdraws the prompt on Ctrl-C", async () => {
  const { waggle, agent, id, stored } = await asking();
  await agent.stop();
  const ask = waggle.start(["ask", "puppet", "--conversation", id, "anyone?"]);
  await ask.printed("Puppet is offline");
  expect(await ask.kill("SIGINT")).toMatchObject({ code: 130, stderr: expect.stringContaining("was withdrawn") });
  expect(await stored()).toMatchObject([{ state: "cancelled", stopReason: "withdrawn" }, { state: "cancelled" }]);
});

test("goes on through a restart of the hub", async () => {
  const { waggle, hub, nextTurn } = await asking();
  const ask = waggle.start(["ask", "puppet", "go"]);
  const turn = await nextTurn();
  await turn.write("before ");
  await ask.printed("before ");
  await hub.stop();
  await ask.printed("connection to the hub is lost");
  await hub.start();
  await turn.write("after");
  turn.finish();
  expect(await ask.exited).toMatchObject({ code: 0, stdout: "before after" });
});

test("ends quietly when its reader has gone", async () => {
  const { waggle, nextTurn } = await asking();
  const ask = waggle.start(["ask", "puppet", "go"]);
  ask.child.stdout.destroy();
  await (await nextTurn()).write("nobody reads this");
  expect(await ask.exited).toMatchObject({ code: 0, stderr: "" });
});

test("refuses an approval without a terminal, whatever its input says", async () => {
  const { waggle, nextTurn } = await asking();
  const ask = waggle.start(["ask", "puppet", "go"], { input: "y\n" });
  const turn = await nextTurn();
  expect(await turn.prompt.requestApproval(QUESTION)).toMatchObject({ allowed: false });
  turn.finish();
  expect((await ask.exited).stderr).toMatch(/\? Delete it\?\n {2}\| rm x\n.*no terminal.*\n.*Reject/);
});

test("asks for each approval on a terminal, until someone has answered it", async () => {
  const { waggle, nextTurn, client, id, stored } = await asking();
  const terminal = waggle.onTerminal(["ask", "puppet", "--conversation", id, "go"]);
  const turn = await nextTurn();
  const answerElsewhere = async () => {
    const [, reply] = await stored();
    await client.answerApproval(id, reply.id, reply.approvals.at(-1).id, "yes");
  };
  const rounds = [
    [() => terminal.type("what\ry\r"), true],
    [answerElsewhere, true],
    [() => terminal.type("\r"), false],
    [() => terminal.type("1\r"), true],
  ];
  for (const [round, [answer, allowed]] of rounds.entries()) {
    const asked = turn.prompt.requestApproval({ ...QUESTION, title: `Round ${round}?` });
    await terminal.shows(`Round ${round}?`);
    await answer();
    expect(await asked).toMatchObject({ allowed });
  }
  turn.prompt.requestApproval({ ...QUESTION, title: "Last?" }).catch(() => {});
  await terminal.shows("Last?");
  terminal.type("\x03");
  expect(await terminal.exited).toBe(130);
});

test("an approval shows its call's command once, with its diff and its other arguments", async () => {
  const { waggle, nextTurn } = await asking();
  const ask = waggle.start(["ask", "puppet", "go"]);
  const turn = await nextTurn();
  const command = "rm x\u200b";
  turn.reply.addPart({ type: "tool_use", id: "t", name: "sh", command, arguments: { command, sudo: true } });
  const data = { toolUseId: "t", path: "a", oldText: "1\n", newText: "2\n", newStart: 20 };
  turn.reply.addPart({ type: "custom", kind: "diff", data });
  await turn.prompt.requestApproval({ title: command, toolUseId: "t" });
  turn.finish();
  const shown = ["rm x\\u{200b}", "a", "@@ -20,1 +20,1 @@", "-1", "+2", "{", '  "sudo": true', "}"];
  expect((await ask.exited).stderr).toContain(`? Run this command?\n${shown.map((line) => `  | ${line}\n`).join("")}`);
});

test("fills in a question on a terminal, and declines it anywhere else", async () => {
  const { waggle, nextTurn } = await asking();
  const options = [{ value: "a" }, { value: "b", label: "Bee" }];
  const fields = [
    { id: "one", label: "One", type: "choice", options },
    { id: "many", label: "Many", type: "choice", options, multiple: true, other: true },
    { id: "note", label: "Note", type: "text", optional: true },
    { id: "count", label: "Count", type: "number", max: 5 },
  ];
  const terminal = waggle.onTerminal(["ask", "puppet", "go"]);
  const turn = await nextTurn();
  const asked = turn.prompt.askQuestion({ title: "Which?", fields });
  await terminal.shows("2) Bee");
  terminal.type("9\r2\r1, else\r\r6\r5\r");
  expect(await asked).toEqual({ outcome: "answered", answers: { one: "b", many: ["a", "else"], count: 5 } });
  turn.finish();
  expect(await terminal.exited).toBe(0);

  waggle.start(["ask", "puppet", "go"], { input: "1\n" });
  expect(await (await nextTurn()).prompt.askQuestion({ title: "Which?", fields })).toMatchObject({
    outcome: "declined",
  });
});

test("a secret is not shown as it is typed, and arrives as it was typed", async () => {
  const { waggle, nextTurn } = await asking();
  const terminal = waggle.onTerminal(["ask", "puppet", "go"]);
  const turn = await nextTurn();
  const fields = [
    { id: "key", label: "Key", type: "text", secret: true },
    { id: "count", label: "Count", type: "number" },
  ];
  const asked = turn.prompt.askQuestion({ title: "Which?", fields });
  await terminal.shows("Enter to decline");
  terminal.type("hunter3\x7f2 \r");
  await terminal.shows("Type a number");
  terminal.type("4711\r");
  await terminal.shows("4711");
  expect(terminal.output()).not.toContain("hunter");
  expect((await asked).answers).toEqual({ key: "hunter2 ", count: 4711 });
});

test("an approval shows its own call, also when an earlier one had the same id", async () => {
  const { waggle, nextTurn } = await asking();
  const ask = waggle.start(["ask", "puppet", "go"]);
  const turn = await nextTurn();
  for (const command of ["ls", "rm x"]) turn.reply.addPart({ type: "tool_use", id: "t", name: "sh", command });
  await Promise.all([1, 2].map(() => turn.prompt.requestApproval({ title: "Run?", toolUseId: "t" })));
  turn.finish();
  expect((await ask.exited).stderr.match(/\| .*/g)).toEqual(["| rm x", "| rm x"]);
});

test("follows the answer of an agent that gets no reply in advance", async () => {
  const { waggle, hub } = await asking();
  const keys = newKeys();
  const agentId = await hub.addAgent(keys, "bot");
  const lease = await holdLease({ hubUrl: hub.url, agentId, keys, methods: [] });
  const id = await hub.newConversation(agentId);
  const ask = waggle.start(["ask", "bot", "--conversation", id, "hello"]);
  const prompt = await eventually(async () => (await hub.api("GET", `/conversations/${id}/messages`)).messages[0].id);
  await hub.call("POST", `/api/v1/runtime/conversations/${id}/messages`, {
    token: lease.currentLease().runtimeLeaseCredential,
    headers: { "idempotency-key": "answer" },
    body: { type: "chat_message", content: { message: "hi there" }, reply_to: prompt },
  });
  expect(await ask.exited).toMatchObject({ code: 0, stdout: "hi there" });
  await lease.stop();
});

test("withdraws a prompt that has no reply yet on Ctrl-C", async () => {
  const { hub, waggle } = await asking();
  const identity = await enrolled(hub);
  const bot = await register(hub, identity, { runtimeMethods: [] });
  await bot.call("POST", "/lease/release");
  const ask = waggle.start(["ask", identity.agentId, "anyone?"]);
  await ask.printed("is offline");
  expect(await ask.kill("SIGINT")).toMatchObject({ code: 130 });
  expect(await (await register(hub, identity)).read()).toEqual([]);
});

test("ends when someone else withdraws a prompt that has no reply yet", async () => {
  const { hub, waggle } = await asking();
  const client = clientOf(hub.url);
  const identity = await enrolled(hub);
  await (await register(hub, identity, { runtimeMethods: [] })).call("POST", "/lease/release");
  const id = await hub.newConversation(identity.agentId);
  const ask = waggle.start(["ask", identity.agentId, "--conversation", id, "anyone?"]);
  await ask.printed("is offline");
  await client.stop(id, (await client.listMessages(id)).messages[0].id);
  expect(await ask.exited).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("was withdrawn") });
});

test("says that it waits for a reply that the agent has started by itself, and prints only its own", async () => {
  const { waggle, agent, id } = await asking();
  let finish;
  await new Promise((begun) => {
    void agent.startReply(id, ({ reply }) => {
      reply.appendBody("unasked");
      begun();
      return new Promise((resolve) => {
        finish = resolve;
      });
    });
  });
  const ask = waggle.start(["ask", "puppet", "--conversation", id, "echo mine"]);
  await ask.printed("waits for an earlier reply");
  finish();
  expect(await ask.exited).toMatchObject({ code: 0, stdout: "mine" });
});

test("says that the agent is away, and prints the rest when the reply is resumed", async () => {
  const { hub, start, agentId } = await processesOfOneAgent();
  const options = {
    onPrompt: ({ reply, signal }) => reply.appendBody("before, ") ?? aborted(signal),
    onResume: ({ reply }) => reply.appendBody("after"),
  };
  const { agent } = await start(options);
  const ask = waggleFor(hub).start(["ask", agentId, "go"]);
  await ask.printed("before");
  await agent.stop({ graceMs: 0 });
  await ask.printed("the agent is away");
  await start(options);
  expect(await ask.exited).toMatchObject({ code: 0, stdout: "before, after" });
});
