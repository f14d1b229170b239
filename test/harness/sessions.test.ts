import { expect, test, vi } from "vitest";
import { UserFacingError } from "waggle-harness";
import { messageBlocks } from "waggle-harness/client";
import { clientOf } from "../client/stage.js";
import { testHub } from "../support/hub.js";
import { plainAgent } from "../support/plain-harness.js";
import { SETTINGS } from "../support/settings.js";
import { aborted, gate, served } from "./agent.js";

const TOOL = { type: "tool_use", id: "t1", name: "ls", arguments: {}, state: "completed" };
const HISTORY = [
  { role: "user", content: "What is here?" },
  { role: "agent", content: ["Let me see…", TOOL, "Two files."] },
];
const turns = (count) =>
  Array.from({ length: count }, (_, index) => ({ role: index % 2 ? "agent" : "user", content: `text ${index}` }));

/** Answers with its session and the number of earlier messages. */
async function onPrompt({ reply, runtimeSessionId = "first", history, syncConversation }) {
  await syncConversation({ runtimeSessionId });
  reply.appendBody(`${runtimeSessionId} after ${(await history()).length}`);
}

async function withSessions(sessions = {}, { hubOptions, ...options } = {}) {
  const hub = await testHub(hubOptions);
  const list = () => ({ sessions: [{ id: "s1", title: "Fix the\nbuild", updatedAt: "2026-01-02T03:04:05Z" }] });
  const all = { list, history: () => HISTORY, fork: ({ sessionId }) => `${sessionId}-copy`, ...sessions };
  return { ...(await served(hub, onPrompt, { sessions: all, ...options })), hub, client: clientOf(hub) };
}

async function allMessages(client, id) {
  return JSON.parse(await (await client.exportConversation(id, "json")).text()).messages;
}

test("the owner continues a session with its history, once, and the next prompt goes on in it", async () => {
  const onClear = vi.fn();
  const { client, agentId, ask } = await withSessions({}, { onClear });
  const listed = { id: "s1", title: "Fix the build", updatedAt: "2026-01-02T03:04:05Z" };
  expect(await client.listSessions(agentId)).toEqual({ sessions: [listed] });

  const [first, second] = await Promise.all([1, 2].map(() => client.continueSession(agentId, "s1")));
  expect(first).toMatchObject({ id: second.id, sessionId: "s1", title: "What is here?" });
  expect((await client.continueSession(agentId, "s1")).id).toBe(first.id);
  expect((await client.listSessions(agentId)).sessions).toEqual([{ ...listed, conversationId: first.id }]);
  const [prompt, reply, ...more] = await allMessages(client, first.id);
  expect([prompt, more]).toMatchObject([{ role: "user", content: { message: "What is here?" } }, []]);
  expect(messageBlocks(reply)).toMatchObject([{ text: "Let me see…" }, {}, { text: "Two files." }]);
  expect(reply.parts).toEqual([TOOL]);
  expect((await (await ask("go on", first.id)).ended()).body).toBe("s1 after 2");

  await client.deleteConversation(first.id);
  const cleared = { conversationId: first.id, deleted: true, runtimeSessionId: "s1", keepSession: true };
  await expect.poll(() => onClear.mock.calls).toEqual([[cleared]]);
});

test("a long history is read once, arrives whole, and is split where a turn is too large", async () => {
  const huge = { role: "agent", content: ["é".repeat(9000), "a".repeat(30_000), "b".repeat(18_000), TOOL] };
  const history = vi.fn(() => [...turns(450), huge]);
  const { client, agentId } = await withSessions({ history }, { hubOptions: { limits: { agentAnswerBytes: 40_000 } } });
  const conversation = await client.continueSession(agentId, "s1", { title: "Long" });
  expect([conversation.title, conversation.copying, history.mock.calls.length]).toEqual(["Long", undefined, 1]);
  expect((await allMessages(client, conversation.id)).map(({ body }) => body)).toEqual([
    ...turns(450).map(({ content }) => content),
    expect.stringMatching(/^é{9000}\s+\[Left out here.*\]\s+$/),
    "b".repeat(18_000),
  ]);
});

test("a copy that was cut off takes no prompt, and goes on when it is asked for again", async () => {
  const hub = await testHub();
  const client = clientOf(hub);
  const agent = await plainAgent(hub, { runtimeMethods: ["agent/request"], capabilities: ["sessions/history"] });
  async function answer(body) {
    const read = await agent.call("POST", "/deliveries/read", { schemaVersion: 1, blockMs: 20_000 });
    const { requestId, input } = read.body.deliveries[0].message.request.params;
    await agent.call("POST", "/deliveries/ack", { schemaVersion: 1, deliveryIds: [requestId] });
    await agent.call("PUT", `/answers/${requestId}`, body);
    return input.from;
  }
  const page = (body, hasMore, more = {}) => ({
    result: { messages: [{ role: "agent", body, parts: [], partOffsets: [], ...more }], hasMore },
  });
  const cutOff = client.continueSession(agent.agentId, "s1").catch((error) => error);
  await answer(page("one", true));
  await answer(page("é", false, { parts: ["{}"], partOffsets: [1] }));
  expect(await cutOff).toMatchObject({ code: "agent_failed", message: expect.stringMatching(/partOffsets/) });
  const [{ id, copying }] = (await client.listConversations(agent.agentId)).conversations;
  expect(copying).toBe(true);
  await expect(client.send(id, "early")).rejects.toMatchObject({ code: "conversation_busy" });

  const resumed = client.continueSession(agent.agentId, "s1");
  expect(await answer(page("two", false))).toBe(1);
  expect((await resumed).id).toBe(id);
  expect((await allMessages(client, id)).map(({ body }) => body)).toEqual(["one", "two"]);
});

test("an agent that fails, is late, answers too much or is offline gives a clear error, and nothing is made", async () => {
  const sessions = {
    list: ({ cursor, signal }) => (cursor ? { sessions: [{ id: "s", title: "x".repeat(5000) }] } : aborted(signal)),
    history({ sessionId }) {
      throw sessionId === "told" ? new UserFacingError("No such session.") : new Error("a secret");
    },
  };
  const limits = { agentAnswerBytes: 4000 };
  const { client, agentId, agent } = await withSessions(sessions, { hubOptions: { limits } });
  const failed = (message) => ({ code: "agent_failed", message: expect.stringMatching(message) });
  await expect(client.continueSession(agentId, "told")).rejects.toMatchObject(failed(/^No such session/));
  await expect(client.continueSession(agentId, "other")).rejects.toMatchObject(failed(/^The agent failed/));
  await expect(client.listSessions(agentId, { cursor: "big" })).rejects.toMatchObject(failed(/4000 bytes/));
  await agent.stop();
  await expect(client.listSessions(agentId)).rejects.toMatchObject({ code: "agent_offline" });
  expect((await client.listConversations(agentId)).conversations).toHaveLength(1);

  const slow = await withSessions(sessions, { hubOptions: { limits: { agentRequestMs: 100 } } });
  await expect(slow.client.listSessions(slow.agentId)).rejects.toMatchObject({ code: "agent_timeout" });
});

test("a request is sent to no agent that lacks it, and no other agent can answer it", async () => {
  const hub = await testHub();
  const client = clientOf(hub);
  const other = await plainAgent(hub);
  await expect(client.listSessions(other.agentId)).rejects.toMatchObject({ code: "not_offered" });
  const read = (agent, blockMs) => agent.call("POST", "/deliveries/read", { schemaVersion: 1, blockMs });
  expect((await read(other, 0)).body.deliveries).toEqual([]);

  const asked = await plainAgent(hub, { runtimeMethods: ["agent/request"], capabilities: ["sessions/list"] });
  const listing = client.listSessions(asked.agentId);
  const [{ deliveryId }] = (await read(asked, 20_000)).body.deliveries;
  await other.call("PUT", `/answers/${deliveryId}`, { result: { sessions: [{ id: "wrong" }] } });
  await asked.call("PUT", `/answers/${deliveryId}`, { result: { sessions: [{ id: "right" }] } });
  expect(await listing).toEqual({ sessions: [{ id: "right" }] });
});

test("a fork has its source's messages, files and settings, its own session, and outlives the source", async () => {
  const fork = vi.fn(({ sessionId }) => `${sessionId}-copy`);
  const { hub, agentId, ask } = await withSessions(
    { fork },
    { settings: SETTINGS, hubOptions: { limits: { pageSize: 3 } } },
  );
  const user = clientOf(hub, { token: await hub.userToken("ann", [agentId]) });
  const { id } = await user.createConversation(agentId, { settings: { mode: "plan" } });
  await expect(user.forkConversation(id)).rejects.toMatchObject({ code: "not_offered" });
  const file = await user.uploadAttachment(id, new File(["bytes"], "a.txt"));
  await user.send(id, "one", { attachmentIds: [file.id] });
  await (await ask("two", id)).ended();

  const forked = await user.forkConversation(id, { idempotencyKey: "k" });
  expect(forked).toMatchObject({
    ownerId: "ann",
    title: "one (fork)",
    sessionId: "first-copy",
    settings: { mode: "plan" },
  });
  expect((await user.forkConversation(id, { idempotencyKey: "k" })).id).toBe(forked.id);
  expect(fork).toHaveBeenCalledOnce();
  await user.deleteConversation(id);
  const messages = await allMessages(user, forked.id);
  expect(messages.map(({ body }) => body)).toEqual(["one", "first after 0", "two", "first after 2"]);
  expect(await (await user.downloadAttachment(forked.id, messages[0].content.attachments[0].id)).text()).toBe("bytes");
  expect((await (await ask("three", forked.id)).ended()).body).toBe("first-copy after 4");
});

test("a fork has its own copy of a reply that is too large for a row", async () => {
  const [body, content] = ["蜂 ".repeat(50_000), "x".repeat(300_000)];
  const part = { type: "tool_result", tool_use_id: "t", content };
  const history = () => [{ role: "agent", content: [body, part] }];
  const { client, agentId } = await withSessions({ history });
  const source = await client.continueSession(agentId, "s1");
  const forked = await client.forkConversation(source.id);
  await client.deleteConversation(source.id);
  expect(await allMessages(client, forked.id)).toMatchObject([{ body, parts: [part] }]);
});

test("a conversation that is busy, or changes while its agent forks it, is not forked", async () => {
  const [asked, answer] = [gate(), gate()];
  const fork = () => {
    asked.open();
    return answer.opened;
  };
  const { client, agent, agentId, conversationId, ask } = await withSessions({ fork });
  await (await ask("one")).ended();
  const forking = client.forkConversation(conversationId).catch((error) => error);
  await asked.opened;
  await (await ask("two")).ended();
  answer.open("copy");
  expect(await forking).toMatchObject({ code: "conversation_busy" });
  let refusal: unknown;
  await agent.startReply(conversationId, async () => {
    refusal = await client.forkConversation(conversationId).catch((error) => error);
  });
  expect(refusal).toMatchObject({ code: "conversation_busy", message: expect.stringMatching(/still being written/) });
  expect((await client.listConversations(agentId)).conversations).toHaveLength(1);
});
