import { expect, test } from "vitest";
import { acpStage, conversationWith, textBlock, update } from "./stage.js";

const capabilities = { loadSession: true, sessionCapabilities: { list: {}, fork: {}, close: {}, delete: {} } };
const asked = (text, messageId) => update("user_message_chunk", { content: textBlock(text), messageId });
const history = [
  asked("Run ", "1"),
  asked("it", "1"),
  ["say", "Running. "],
  update("tool_call", { toolCallId: "t", title: "make", kind: "execute", rawInput: { command: "make" } }),
  update("tool_call_update", { toolCallId: "t", status: "completed", _meta: { terminal_output: { data: "built" } } }),
  ["say", "Done."],
  asked("Unanswered", "2"),
  asked("Thanks", "3"),
];

async function stageWithSessions() {
  const stage = await acpStage();
  const pages = [
    { sessions: [{ sessionId: "far", cwd: "/another/project" }], nextCursor: "1" },
    { sessions: [{ sessionId: "desk", cwd: stage.cwd, title: "At the\ndesk" }] },
  ];
  await stage.restart({ capabilities, history, pages });
  return stage;
}

test("continues a session of the agent's folder with its history, and never deletes it", async () => {
  const { client, agentId, received, whenReceived } = await stageWithSessions();
  expect(await client.listSessions(agentId)).toEqual({ sessions: [], nextCursor: "1" });
  expect((await client.listSessions(agentId, { cursor: "1" })).sessions).toEqual([
    { id: "desk", title: "At the desk" },
  ]);
  await expect(client.continueSession(agentId, "far")).rejects.toThrow(/no such session/);

  const chat = await conversationWith(client, agentId, await client.continueSession(agentId, "desk"));
  expect(await chat.messages()).toMatchObject([
    { body: "Run it" },
    { body: "Running. Done.", parts: [{ command: "make", state: "completed" }, { text: "built" }] },
    { body: "Unanswered" },
    { body: "Thanks" },
  ]);
  expect(await chat.ask([["tellSession"]])).toMatchObject({ body: "desk", parts: [] });
  await client.clearConversation(chat.id);
  await whenReceived("session/close");
  await chat.ask([]);
  expect([received("session/load").length, received("session/delete")]).toEqual([1, []]);
});

test("gives each fork a session of its own", async () => {
  const { chat, client, agentId, received } = await stageWithSessions();
  const sessionOf = async (one) => (await one.ask([["tellSession"]])).body;
  const sessionId = await sessionOf(chat);
  const fork = async () => conversationWith(client, agentId, await client.forkConversation(chat.id));
  const forks = [await fork(), await fork()];
  expect(new Set([sessionId, ...(await Promise.all(forks.map(sessionOf)))]).size).toBe(3);
  expect(received("session/fork")).toMatchObject([{ sessionId }, { sessionId }]);
});
