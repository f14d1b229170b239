// What a coding agent does while no prompt is open.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startAcpAgent } from "waggle-harness/acp";
import { scratchFolder } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { acpStage, agentStage, askFor, custom, receivedIn, SCRIPTED_AGENT, toolText, update } from "./stage.js";

const END_MARK = update("usage_update", {
  used: 1,
  size: 2,
  _meta: { "_claude/origin": { kind: "task-notification" } },
});
const ALLOWED = { outcome: "selected", optionId: "once" };
const call = (fields) => update("tool_call", { toolCallId: "t", title: "Build", ...fields });
const change = (fields) => update("tool_call_update", { toolCallId: "t", ...fields });
const question = askFor({ title: "Write it" });

/** An agent that has answered a prompt with `first`, and takes `steps` when `wake` is called. */
async function sleepingAgent(steps, { first = [], ...options } = {}) {
  const stage = await acpStage({}, options);
  await stage.chat.ask([...first, ["background", [["untilFile", "wake"], ...steps]]]);
  const touch = (name) => writeFileSync(join(stage.cwd, name), "");
  return { ...stage, touch, wake: () => touch("wake") };
}

async function wokenAgent(steps, options) {
  const stage = await sleepingAgent(steps, options);
  stage.wake();
  return { ...stage, reply: await stage.chat.unprompted() };
}

test("shows the work in a reply of its own, asks for permission, and makes a prompt wait for its end", async () => {
  const done = change({ status: "completed", content: toolText("Saved.") });
  const { chat, reply, received, errors } = await wokenAgent([
    ["say", "Built. "],
    question,
    done,
    ["say", "Bye."],
    END_MARK,
  ]);
  await reply.asks();
  const queued = await chat.start([["say", "next"]]);
  await reply.answer("allow_once");
  expect(await reply.ended()).toMatchObject({
    state: "completed",
    body: "Built. Bye.",
    parts: [{ title: "Write it", state: "completed" }, { content: "Saved." }],
  });
  expect(await queued.ended()).toMatchObject({ state: "completed", body: "next", parts: [] });
  expect([received("permission"), errors]).toEqual([[ALLOWED], []]);
});

test("ends the reply of an agent that has fallen silent, but not while a call is open", async () => {
  const steps = [call({ status: "in_progress" }), ["untilFile", "built"], change({ status: "completed" })];
  const { reply, converse, client, chat, touch } = await wokenAgent(steps);
  // This conversation falls silent later, so its end shows that the first has been silent for long enough.
  const other = await converse();
  await other.ask([
    [
      "background",
      [
        ["untilFile", "other"],
        ["say", "alone"],
      ],
    ],
  ]);
  touch("other");
  expect(await (await other.unprompted()).ended()).toMatchObject({ state: "completed", body: "alone" });
  expect((await client.getMessage(chat.id, reply.replyId)).state).toBe("streaming");
  touch("built");
  expect(await reply.ended()).toMatchObject({ state: "completed", parts: [{ state: "completed" }] });
});

test("starts no reply for updates that show nothing, and shows the end of a call that outlasted its reply", async () => {
  const quiet = [
    update("usage_update", { used: 1, size: 2 }),
    END_MARK,
    update("available_commands_update", { availableCommands: [] }),
    ["say", "\n"],
    change({ toolCallId: "old", _meta: { late: true } }),
    change({ content: toolText("all of it") }),
    ["record", "quiet"],
  ];
  const first = [call({ toolCallId: "old", status: "completed" }), call({ status: "in_progress" })];
  const ending = [["untilFile", "built"], change({ status: "completed" }), END_MARK];
  const { chat, converse, wake, touch, whenReceived } = await sleepingAgent([...quiet, ...ending], { first });
  wake();
  await whenReceived("quiet");
  // By the end of this later reply, one for the updates above would have started.
  const other = await converse();
  await other.ask([["background", [["untilFile", "other"], ["say", "later"], END_MARK]]]);
  touch("other");
  await (await other.unprompted()).ended();
  expect(await chat.messages()).toHaveLength(2);
  touch("built");
  const { parts } = await (await chat.unprompted()).ended();
  expect(parts).toMatchObject([{ title: "Build", state: "completed" }, { content: "all of it" }]);
});

test("lets the agent draw on the canvas", async () => {
  const draw = ["mcp", { name: "add_shape", arguments: { text: "Later" } }];
  const { reply, received } = await wokenAgent([call({}), draw, change({ status: "completed" }), END_MARK]);
  await reply.ended();
  expect(received("mcp").map(({ isError }) => Boolean(isError))).toEqual([false]);
});

test("Stop cancels the work and its question, and what the agent then says of the call starts no reply", async () => {
  const steps = [question, ["untilCancelled"], change({ status: "failed" }), END_MARK];
  const { chat, reply, received } = await wokenAgent(steps);
  await reply.asks();
  await reply.stop();
  expect(await reply.ended()).toMatchObject({ state: "cancelled", parts: [{ state: "failed" }] });
  expect(await chat.ask([["say", "next"]])).toMatchObject({ body: "next", parts: [] });
  expect(received("permission")).toEqual([{ outcome: "cancelled" }]);
  expect([received("session/cancel").length, received("initialize").length]).toEqual([1, 1]);
  expect(await chat.messages()).toHaveLength(5);
});

test("ends the process of an agent that goes on after Stop", async () => {
  const { chat, reply, received } = await wokenAgent([["chatter"]], { stopTimeoutMs: 4000 });
  await reply.speaks();
  await reply.stop();
  expect((await chat.ask([["say", "next"]])).body).toBe("next");
  expect(received("initialize")).toHaveLength(2);
});

test("a clear cancels the work, and none of it appears afterwards", async () => {
  const { chat, client, reply, received } = await wokenAgent([question, ["say", "late"], END_MARK]);
  await reply.asks();
  await client.clearConversation(chat.id);
  await chat.ask([["say", "fresh"]]);
  expect((await chat.messages()).slice(1)).toMatchObject([{ body: "fresh", parts: [] }]);
  expect(received("permission")).toEqual([{ outcome: "cancelled" }]);
});

test("fails the reply and its call when the agent exits", async () => {
  const { reply, errors } = await wokenAgent([call({ status: "in_progress" }), ["complain", "no memory"], ["exit", 3]]);
  expect(await reply.ended()).toMatchObject({
    state: "failed",
    parts: [{ state: "failed" }, custom("error", { message: "The coding agent exited with code 3." })],
  });
  expect(errors).toEqual([expect.stringContaining("no memory")]);
});

test("keeps the work and its question until the hub takes a reply for them", async () => {
  const faults = [new Error("no lease"), new Error("no lease")];
  const alter = (prompt) => ({
    ...prompt,
    startReply: (handler) => (faults.length > 0 ? Promise.reject(faults.pop()) : prompt.startReply(handler)),
  });
  const { reply, errors } = await wokenAgent([["say", "Woken."], question, END_MARK], { alter });
  await reply.answer("allow_once");
  expect(await reply.ended()).toMatchObject({ state: "completed", body: "Woken." });
  expect(errors).toEqual([expect.stringMatching(/could not start a reply.*no lease/s)]);
});

test("keeps a turn, and the work between turns, while the machine is cut off for longer than its lease", async () => {
  const { hub, client, serve, converse } = await agentStage({ leaseSeconds: 1 });
  const [proxy, cwd] = [await faultProxy(hub.url), scratchFolder()];
  const coder = await startAcpAgent({ command: process.execPath, args: [SCRIPTED_AGENT], cwd });
  onTestFinished(coder.close);
  await serve({ hubUrl: proxy.url }, coder.serve);
  const [idle, busy] = [await converse(), await converse()];
  await idle.ask([["background", [["untilFile", "wake"], ["say", "Woken."], ["record", "said"], question, END_MARK]]]);
  const turn = await busy.start([
    ["say", "Before, "],
    ["untilFile", "wake"],
    ["say", "meanwhile."],
    ["record", "said"],
  ]);
  await turn.speaks();

  proxy.fault = () => "drop-request";
  proxy.cut();
  await expect.poll(() => client.getMessage(busy.id, turn.replyId)).toMatchObject({ away: true });
  writeFileSync(join(cwd, "wake"), "");
  await expect.poll(() => receivedIn(cwd, "said")).toHaveLength(2);
  proxy.fault = undefined;

  expect(await turn.ended()).toMatchObject({ state: "completed", body: "Before, meanwhile." });
  const woken = await idle.unprompted();
  await woken.answer("allow_once");
  expect(await woken.ended()).toMatchObject({ state: "completed", body: "Woken." });
  expect([receivedIn(cwd, "permission"), receivedIn(cwd, "session/cancel")]).toEqual([[ALLOWED], []]);
});

/** An agent that asks between turns while a prompt of its conversation waits for the only place to run. */
async function overtakenAgent() {
  const stage = await sleepingAgent([["say", "Woken. "], question], { concurrency: 1 });
  const busy = await (await stage.converse()).start([["say", "busy"], ["untilCancelled"]]);
  await busy.speaks();
  const prompted = await stage.chat.start([
    ["untilFile", "answered"],
    ["say", "Answer."],
  ]);
  stage.wake();
  return { ...stage, busy, prompted, unprompted: await stage.chat.unprompted() };
}

test("shows the work and its question once, in the reply to a prompt that was sent just before", async () => {
  const { busy, prompted, unprompted, touch, whenReceived } = await overtakenAgent();
  await busy.stop();
  await prompted.answer("allow_once");
  expect(await whenReceived("permission")).toEqual(ALLOWED);
  touch("answered");
  expect((await prompted.ended()).body).toBe("Woken. Answer.");
  expect(await unprompted.ended()).toMatchObject({
    body: "",
    parts: [custom("notice", { message: expect.stringContaining("reply above") })],
  });
});

test("cancels the work when its reply is stopped before it has begun", async () => {
  const { unprompted, whenReceived } = await overtakenAgent();
  await unprompted.stop();
  expect(await whenReceived("permission")).toEqual({ outcome: "cancelled" });
  await whenReceived("session/cancel");
});
