import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import WebSocket from "ws";
import { testHub } from "../support/hub.js";
import { eventStream, stockCentrifuge, typesOf } from "../support/listeners.js";
import { plainAgent, prompted, register, started } from "../support/plain-harness.js";

const grant = (hub, token, body = {}) => hub.api("POST", "/realtime/token", body, token);

async function agentChannel(agent) {
  const { token, centrifugo_url: url, ...rest } = (await agent.call("POST", "/realtime/token", {})).body;
  return { ...(await stockCentrifuge({ url, token })), grant: rest };
}

test("the stock client hears its user's replies as the wire describes them, and nobody else's", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const token = await hub.userToken("user-1", [agent.agentId]);
  const heard = await stockCentrifuge(await grant(hub, token));
  expect(heard.channels).toEqual(["personal:user:user-1"]);

  await started(hub, agent, "someone else's", await hub.userToken("user-2", [agent.agentId]));
  const reply = await started(hub, agent, "mine", token);
  await expect.poll(() => typesOf(heard)).toEqual(["message.created", "message.created", "message.updated"]);
  await agent.patch(reply, { body_append: "a\nb", body_from: 0 });
  await agent.patch(reply, { parts: [{ n: 1 }], state: "completed" });
  await expect.poll(() => heard.events.length).toBe(5);
  const message = { id: reply.replyId, conversationId: reply.conversationId, senderId: agent.agentId, revision: 3 };
  expect(heard.events.slice(3)).toEqual([
    { type: "message.delta", data: { message, bodyAppend: "a\nb", bodyFrom: 0 } },
    { type: "message.terminal", data: { message: await hub.message(reply.conversationId, reply.replyId) } },
  ]);
});

test("a compact client subscribes to a conversation and hears only the parts that changed", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const token = await hub.userToken("user-1", [agent.agentId]);
  const [mine, other] = [await started(hub, agent, "mine", token), await started(hub, agent)];
  const { client, events: outline } = await stockCentrifuge(await grant(hub, token, { compact: true }));
  const patches = [];
  const subscription = client.newSubscription(`conversation:${mine.conversationId}`);
  subscription.on("publication", ({ data }) => patches.push(data.data.patch)).subscribe();
  await subscription.ready(20_000);

  await agent.patch(mine, { parts: ["large"] });
  await agent.patch(mine, { parts: ["large", "small"] });
  await expect.poll(() => patches.map(({ parts }) => parts)).toEqual([[[0, "large"]], [[1, "small"]]]);
  expect(outline).toEqual([]);

  const refused = client.newSubscription(`conversation:${other.conversationId}`);
  refused.subscribe();
  expect((await once(refused, "unsubscribed"))[0].code).toBe(103);
});

test("the owner hears an agent that was added after it connected", async () => {
  const hub = await testHub();
  const heard = await stockCentrifuge(await grant(hub));
  await prompted(hub, (await plainAgent(hub)).agentId);
  await expect.poll(() => typesOf(heard)).toEqual(["message.created", "message.created"]);
});

test("the owner hears of changes to a revoked agent's conversations", async () => {
  const hub = await testHub();
  const { agentId } = await plainAgent(hub);
  const conversationId = await hub.newConversation(agentId);
  await hub.api("DELETE", `/agents/${agentId}`);
  const heard = await stockCentrifuge(await grant(hub));
  await hub.api("DELETE", `/conversations/${conversationId}`);
  await expect.poll(() => typesOf(heard)).toContain("conversation.deleted");
});

test("an agent hears prompts and hints but not its own writes, and is cut off when fenced", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const heard = await agentChannel(agent);
  expect(heard.grant).toMatchObject({ channels: [`personal:instance:${agent.agentId}`], principal_id: agent.agentId });
  expect(heard.channels).toEqual(heard.grant.channels);

  await agent.patch(await started(hub, agent), { body: "mine", state: "completed" });
  await prompted(hub, agent.agentId);
  const round = ["message.created", "operation.available"];
  await expect.poll(() => typesOf(heard)).toEqual([...round, ...round]);
  await register(hub, agent);
  await expect.poll(() => heard.closes).toEqual([3503]);
});

test("a bot hears unanswered prompts again when it connects", async () => {
  const hub = await testHub();
  const bot = await plainAgent(hub, { runtimeMethods: [] });
  const [answered, open] = [await prompted(hub, bot.agentId), await prompted(hub, bot.agentId)];
  const answer = { type: "agent_reply", content: {}, reply_to: answered.requestId };
  await bot.call("POST", `/conversations/${answered.conversationId}/messages`, answer, "answer");
  const heard = await agentChannel(bot);
  await expect.poll(() => heard.events.map(({ data }) => data.message.id)).toEqual([open.requestId]);
});

test("a token's expiry closes its socket and its event stream, and a new token gets back in", async () => {
  // The clock stands still, so that the short token cannot expire before its socket and its stream are open.
  let now = Date.now();
  const hub = await testHub({ now: () => now });
  const { agentId } = await plainAgent(hub);
  const fresh = await hub.userToken("user-1", [agentId]);
  const conversationId = await hub.newConversation(agentId, fresh);
  const token = await hub.userToken("user-1", [agentId], { ttlSeconds: 1 });
  const stream = await eventStream(hub, conversationId, { token });
  const getToken = vi.fn(async () => (await grant(hub, fresh)).token);
  const heard = await stockCentrifuge(await grant(hub, token), { getToken });
  now += 1000;
  await expect.poll(() => stream.ended).toBe(true);
  await expect.poll(() => heard.channels.length).toBe(2);
  expect(heard.closes).toEqual([3005]);
  expect(getToken).toHaveBeenCalled();
});

test("server-sent events resume from Last-Event-ID with what has changed, across a restart", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const old = await started(hub, agent, "old");
  const { conversationId } = old;
  await agent.patch(old, { state: "completed" });
  const reply = { conversationId, ...(await hub.send(conversationId, "new")) };
  await agent.read();

  const first = await eventStream(hub, conversationId);
  await agent.patch(reply, { body_append: "seen ", body_from: 0 });
  await expect.poll(() => typesOf(first)).toEqual(["message.delta"]);
  await hub.restart();
  await agent.patch(reply, { body_append: "missed ", body_from: 5 });

  const second = await eventStream(hub, conversationId, { lastEventId: first.lastEventId });
  await expect
    .poll(() => second.events)
    .toMatchObject([{ data: { message: { id: reply.replyId, body: "seen missed " } } }]);
  await agent.patch(reply, { body_append: "live", body_from: 12 });
  await expect.poll(() => typesOf(second)).toEqual(["message.updated", "message.delta"]);

  await hub.api("POST", `/conversations/${conversationId}/clear`);
  const third = await eventStream(hub, conversationId, { lastEventId: first.lastEventId });
  await expect.poll(() => third.events).toMatchObject([{ data: { conversation: { historyGeneration: 2 } } }]);
});

test("drops a viewer that has stopped reading, and goes on serving the others", async () => {
  const hub = await testHub({ leaseSeconds: 600, limits: { viewerBacklogBytes: 100_000 } });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const { url, token } = await grant(hub);
  const stalled = new WebSocket(url);
  onTestFinished(() => stalled.terminate());
  await once(stalled, "open");
  stalled.send(JSON.stringify({ id: 1, connect: { token } }));
  await once(stalled, "message");
  stalled.pause();
  const reading = await stockCentrifuge({ url, token });

  const size = 500_000;
  const isDropped = async () => (await hub.call("GET", "/metrics")).text.includes("waggle_realtime_sockets 1\n");
  // The system's socket buffers fill first, and their size varies.
  for (let count = 0; !(await isDropped()); count++) {
    await agent.patch(reply, { body: String(count).repeat(size) });
    await expect.poll(() => reading.events.length, { interval: 2 }).toBe(count + 1);
  }
  expect(reading.closes).toEqual([]);
});

test.each([
  ["silence", undefined, 3502],
  ["text that is not JSON", "hello", 3501],
  ["a command before connect", '{"id":1,"subscribe":{"channel":"x"}}', 3501],
])("closes a socket that opens with %s", async (_, frame, code) => {
  const hub = await testHub({ limits: { authTimeoutMs: frame ? 30_000 : 50 } });
  const socket = new WebSocket((await grant(hub)).url);
  const closed = once(socket, "close");
  await once(socket, "open");
  if (frame) socket.send(frame);
  const [closeCode, reason] = await closed;
  expect(closeCode).toBe(code);
  expect(reason.length).toBeGreaterThan(0);
});
