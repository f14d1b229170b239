import { expect, test } from "vitest";
import { acpStage, custom, update } from "./stage.js";

const LOADS = { capabilities: { loadSession: true } };
const RESUMES = { capabilities: { loadSession: true, sessionCapabilities: { resume: {}, close: {}, delete: {} } } };
const CONTEXT_LOST = custom("notice", { message: expect.stringMatching(/earlier context.*lost/), severity: "warning" });

const sessionOf = async (chat) => (await chat.ask([["tellSession"]])).body;

test("gives each conversation one session in the agent's folder, also while both are answering", async () => {
  const { chat, converse, cwd, received } = await acpStage();
  const busy = await chat.start([["tellSession"], ["untilCancelled"]]);
  const { text: first } = await busy.speaks();
  const second = await sessionOf(await converse());
  await busy.stop();
  expect(second).not.toBe(first);
  expect(await sessionOf(chat)).toBe(first);
  expect(received("session/new")).toMatchObject([{ cwd }, { cwd }]);
});

test("gives the conversation the session's title, on one line", async () => {
  const { chat, client } = await acpStage();
  await chat.ask([update("session_info_update", { title: " Fix\nthe \u001bbuild " })]);
  expect((await client.getConversation(chat.id)).title).toBe("Fix the build");
});

test("keeps the title when the agent only names its session after the latest prompt", async () => {
  const { chat, client, restart } = await acpStage(RESUMES);
  await chat.ask("Fix the build");
  const long = "Now the tests. ".repeat(20);
  await chat.ask(long);
  await restart();
  await chat.ask("Yes,\nplease");
  await chat.ask([`${long.slice(0, 200)}…`, "Yes, please"].map((title) => update("session_info_update", { title })));
  expect((await client.getConversation(chat.id)).title).toBe("Fix the build");
});

test("closes Codex's session when Stop leaves a command running there, and then resumes it", async () => {
  const { chat, received, whenReceived } = await acpStage({ name: "@agentclientprotocol/codex-acp", ...RESUMES });
  const sessionId = await sessionOf(chat);
  async function stopAfter(...steps) {
    const reply = await chat.start([...steps, ["say", "busy"], ["untilCancelled"]]);
    await reply.speaks();
    await reply.stop();
    await reply.ended();
  }
  await stopAfter(update("tool_call", { toolCallId: "p", title: "make", status: "pending" }));
  expect([await sessionOf(chat), received("session/close")]).toEqual([sessionId, []]);
  await stopAfter(update("tool_call", { toolCallId: "t", title: "make", kind: "execute", status: "in_progress" }));
  expect(await whenReceived("session/close")).toEqual({ sessionId });
  expect(await sessionOf(chat)).toBe(sessionId);
});

test.each([
  ["session/resume", RESUMES],
  ["session/load", LOADS],
])("takes a session up again with %s after a restart, and does not repeat its history", async (method, settings) => {
  const { chat, restart, received } = await acpStage(settings);
  const sessionId = await sessionOf(chat);
  await restart();
  expect(await chat.ask([["tellSession"]])).toMatchObject({ body: sessionId, parts: [] });
  expect(await chat.messages()).toHaveLength(4);
  expect(received(method)).toMatchObject([{ sessionId, mcpServers: [{ name: "waggle-canvas" }] }]);
});

test.each([
  ["cannot load sessions", {}],
  ["has forgotten the session", { ...RESUMES, forgets: true }],
])("tells the user once that the context is lost when the agent %s", async (_, settings) => {
  const { chat, restart } = await acpStage(settings);
  const before = await sessionOf(chat);
  await restart();
  const after = await chat.ask([["tellSession"]]);
  expect(after).toMatchObject({ state: "completed", parts: [CONTEXT_LOST] });
  expect(after.body).not.toBe(before);
  expect(await chat.ask([["tellSession"]])).toMatchObject({ body: after.body, parts: [] });
});

test("starts a new session after a clear: between turns, during one, and while offline", async () => {
  const { chat, client, restart, received } = await acpStage(RESUMES);
  const clear = () => client.clearConversation(chat.id);
  const ids = [await sessionOf(chat)];
  await clear();
  ids.push((await (await chat.start([["tellSession"], ["untilCancelled"]])).speaks()).text);
  await clear();
  ids.push(await sessionOf(chat));
  await expect.poll(() => received("session/delete")).toEqual(ids.slice(0, 2).map((sessionId) => ({ sessionId })));
  await restart(RESUMES, clear);
  const last = await chat.ask([["tellSession"]]);
  await expect.poll(() => received("session/delete").at(-1)).toEqual({ sessionId: ids[2] });
  expect(new Set([...ids, last.body]).size).toBe(4);
  expect(last.parts).toEqual([]);
  expect(received("session/close")).toEqual(ids.slice(0, 2).map((sessionId) => ({ sessionId })));
  expect(received("session/resume")).toEqual([]);
});

test("tells people that the agent has exited and only the operator what it printed, and starts it again", async () => {
  const { chat, errors } = await acpStage(LOADS);
  const failed = await chat.ask([["tellSession"], ["complain", "\u001b[31mout of memory\u001b[0m\n"], ["exit", 3]]);
  expect(failed.state).toBe("failed");
  expect(failed.parts).toEqual([custom("error", { message: "The coding agent exited with code 3." })]);
  expect(errors).toEqual([expect.stringMatching(/code 3\. The end of its standard error:\nout of memory$/)]);
  expect(await chat.ask([["tellSession"]])).toMatchObject({ state: "completed", body: failed.body, parts: [] });
});

test("closes the session that has been idle longest when there are many, and resumes it when it is needed", async () => {
  const { chat, converse, received, whenReceived } = await acpStage(RESUMES);
  const sessionId = await sessionOf(chat);
  for (let others = 0; others < 8; others++) await sessionOf(await converse());
  expect(await whenReceived("session/close")).toEqual({ sessionId });
  expect(await chat.ask([["tellSession"]])).toMatchObject({ body: sessionId, parts: [] });
  expect(received("session/resume")).toHaveLength(1);
});

test("keeps a session open that has started a command in the background", async () => {
  const { chat, converse, whenReceived } = await acpStage(RESUMES);
  const rawInput = { command: "npm test", run_in_background: true };
  await chat.ask([update("tool_call", { toolCallId: "t", title: "npm test", status: "completed", rawInput })]);
  const sessionId = await sessionOf(await converse());
  for (let others = 0; others < 8; others++) await sessionOf(await converse());
  expect(await whenReceived("session/close")).toEqual({ sessionId });
});

test("never sends a withdrawn prompt to the agent, also after a restart", async () => {
  const { chat, restart, received } = await acpStage(LOADS);
  const busy = await chat.start([["say", "busy"], ["untilCancelled"]]);
  await busy.speaks();
  await (await chat.start([["say", "Drop the table"]])).stop();
  await busy.stop();
  await chat.ask([]);
  await restart(LOADS, async () => (await chat.start([["say", "Drop the table"]])).stop());
  await chat.ask([]);
  expect(received("session/prompt")).toHaveLength(3);
  expect(JSON.stringify(received("session/prompt"))).not.toContain("Drop");
});
