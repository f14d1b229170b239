import { expect, test } from "vitest";
import { acpStage, custom, update } from "./stage.js";

const LOADS = { capabilities: { loadSession: true } };
const RESUMES = { capabilities: { loadSession: true, sessionCapabilities: { resume: {}, close: {} } } };
const CONTEXT_LOST = custom("notice", { message: expect.stringMatching(/earlier context.*lost/) });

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

test.each([
  ["session/resume", RESUMES],
  ["session/load", LOADS],
])("takes a session up again with %s after a restart, and does not repeat its history", async (method, settings) => {
  const { chat, restart, received } = await acpStage(settings);
  const sessionId = await sessionOf(chat);
  await restart();
  expect(await chat.ask([["tellSession"]])).toMatchObject({ body: sessionId, parts: [] });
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
  await restart(RESUMES, clear);
  const last = await chat.ask([["tellSession"]]);
  expect(new Set([...ids, last.body]).size).toBe(4);
  expect(last.parts).toEqual([]);
  expect(received("session/close")).toEqual(ids.slice(0, 2).map((sessionId) => ({ sessionId })));
  expect(received("session/resume")).toEqual([]);
});

test("fails the reply with the reason when the agent exits, and starts it again for the next prompt", async () => {
  const { chat } = await acpStage(LOADS);
  const failed = await chat.ask([["tellSession"], ["complain", "\u001b[31mout of memory\u001b[0m\n"], ["exit", 3]]);
  expect(failed.state).toBe("failed");
  expect(failed.parts).toEqual([custom("error", { message: expect.stringMatching(/code 3\..*\nout of memory$/) })]);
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
