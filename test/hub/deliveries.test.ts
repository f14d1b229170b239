import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { ALL_METHODS, enrolled, plainAgent, prompted, refusalOf, register, started } from "../support/plain-harness.js";

const ACKS_FIRST = { capabilities: ["ack-before-start"] };
const paramsOf = (deliveries) => deliveries.map(({ message }) => message.request.params);
const textsOf = (deliveries) => paramsOf(deliveries).map(({ parts }) => parts[0].text);

test("keeps a prompt for an agent that has never registered, and delivers it once", async () => {
  const hub = await testHub();
  const identity = await enrolled(hub);
  const { conversationId, requestId, replyId } = await prompted(hub, identity.agentId, "你好\0");
  expect(await hub.message(conversationId, replyId)).toMatchObject({ state: "streaming", queued: true });
  await hub.restart();

  const agent = await register(hub, identity);
  const [delivery, ...more] = await agent.read();
  expect(more).toEqual([]);
  expect(delivery).toMatchObject({ redelivered: false, idleMs: 0, message: { method: "session/prompt" } });
  expect(delivery.message.request).toMatchObject({
    jsonrpc: "2.0",
    id: delivery.message.operationId,
    method: "session/prompt",
    params: {
      conversationId,
      replyMessageId: replyId,
      taskRequestMessageId: requestId,
      taskId: expect.any(String),
      runtimeRunId: expect.any(String),
      platformAgentId: identity.agentId,
      parts: [{ type: "text", text: "你好\0" }],
    },
  });
  expect((await hub.message(conversationId, replyId)).queued).toBe(false);
  expect(await (await register(hub, identity)).read()).toEqual([]);
});

test("a waiting read returns as soon as there is a prompt", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const waiting = agent.read(60_000);
  await prompted(hub, agent.agentId, "wake up");
  expect(textsOf(await waiting)).toEqual(["wake up"]);
});

test("runs one conversation's prompts in order, and other conversations beside them", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const first = await prompted(hub, agent.agentId, "first");
  const second = { ...first, ...(await hub.send(first.conversationId, "second")) };
  await prompted(hub, agent.agentId, "elsewhere");
  expect(textsOf(await agent.read())).toEqual(["first", "elsewhere"]);
  expect(refusalOf(await agent.patch(second, { body: "too early" }))).toBe("409 not_writer");
  const waiting = agent.read(60_000);
  await agent.patch(first, { state: "completed" });
  expect(textsOf(await waiting)).toEqual(["second"]);
});

test("gives the same ids for a repeated key, even at once, and refuses other text under it", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const path = `/api/v1/conversations/${await hub.newConversation(agent.agentId)}/messages`;
  const send = (text) => hub.call("POST", path, { body: { text }, headers: { "idempotency-key": "k" } });
  const answers = await Promise.all(Array.from({ length: 10 }, () => send("once")));
  await hub.restart();
  expect(new Set([...answers, await send("once")].map(({ text }) => text)).size).toBe(1);
  expect(refusalOf(await send("other"))).toBe("409 idempotency_conflict");
  expect((await hub.call("GET", path)).body.messages).toHaveLength(2);
});

test("renews what is pending, and names what is not", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const { delivery } = await started(hub, agent);
  const deliveryIds = [delivery.deliveryId, "unknown"];
  const renew = async () => (await agent.deliveries("renew", { deliveryIds })).body;
  expect(await renew()).toEqual({ status: "renewed", renewed: [delivery.deliveryId], notPending: ["unknown"] });
  expect((await agent.deliveries("ack", { deliveryIds })).body).toEqual({ status: "acknowledged", deliveryIds });
  expect(await renew()).toEqual({ status: "renewed", renewed: [], notPending: deliveryIds });
});

test("delivers an unacked prompt again only to a harness that acks before it starts", async () => {
  const hub = await testHub();
  const [careful, plain] = [await plainAgent(hub, ACKS_FIRST), await plainAgent(hub)];
  await started(hub, plain);
  const reply = await started(hub, careful);
  const [again] = await careful.read(30_000);
  const none = await plain.read();
  expect(again).toMatchObject({ deliveryId: reply.delivery.deliveryId, redelivered: true });
  expect(none).toEqual([]);

  const successor = await register(hub, careful, ACKS_FIRST);
  expect(await hub.message(reply.conversationId, reply.replyId)).toMatchObject({ state: "streaming", queued: true });
  await successor.ack(...(await successor.read()));
  expect(await (await register(hub, careful, ACKS_FIRST)).read()).toEqual([]);
  expect((await hub.message(reply.conversationId, reply.replyId)).stopReason).toBe("agent_lost");
});

test("Stop withdraws a queued prompt", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const { conversationId, replyId } = await prompted(hub, agent.agentId);
  await hub.api("POST", `/conversations/${conversationId}/messages/${replyId}/cancel`);
  expect(await hub.message(conversationId, replyId)).toMatchObject({ state: "cancelled", stopReason: "user_stop" });
  expect(await agent.read()).toEqual([]);
});

test("Stop reaches the agent, and the hub ends the reply if the agent does not, across a restart too", async () => {
  const hub = await testHub({ leaseSeconds: 600 });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const { conversationId, replyId } = reply;
  await agent.patch(reply, { body_append: "kept", body_from: 0 });
  await hub.api("POST", `/conversations/${conversationId}/messages/${replyId}/cancel`);
  expect(paramsOf(await agent.read())).toEqual([{ conversationId, replyMessageId: replyId }]);
  await hub.restart();
  await expect.poll(() => hub.message(conversationId, replyId)).toMatchObject({ state: "cancelled", body: "kept" });
  expect(refusalOf(await agent.patch(reply, { body_append: "!", body_from: 4 }))).toBe("409 reply_ended");
});

test("queues session/new ahead of the first prompt for agents that list it, and syncs the conversation", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub, { runtimeMethods: [...ALL_METHODS, "session/new"] });
  const reply = await prompted(hub, agent.agentId);
  const deliveries = await agent.read();
  expect(deliveries.map(({ message }) => message.method)).toEqual(["session/new", "session/prompt"]);

  const sync = {
    schemaVersion: 1,
    operationId: deliveries[0].message.operationId,
    runtimeSessionId: "s1",
    title: "Plan",
  };
  const { body } = await agent.call("POST", "/conversations", sync);
  expect(body).toMatchObject({ id: reply.conversationId, state: "open", title: "Plan", owner_identity_id: "owner" });
  expect((await agent.call("POST", "/conversations", sync)).body).toEqual(body);
  expect(refusalOf(await (await plainAgent(hub)).call("POST", "/conversations", sync))).toBe("404 not_found");

  await agent.patch(reply, { state: "completed" });
  await hub.send(reply.conversationId, "again");
  expect(paramsOf(await agent.read())[0].runtimeSessionId).toBe("s1");
});

test("gives a reply to a prompt that came while the agent was a bot", async () => {
  const hub = await testHub();
  const bot = await plainAgent(hub, { runtimeMethods: [] });
  const sent = await prompted(hub, bot.agentId);
  expect(sent.replyId).toBeUndefined();
  expect(await bot.read()).toEqual([]);
  const [{ replyMessageId }] = paramsOf(await (await register(hub, bot)).read());
  expect((await hub.message(sent.conversationId, replyMessageId)).replyTo).toBe(sent.requestId);
});

test("Stop by a prompt's id reaches a reply that was not made in advance", async () => {
  const hub = await testHub();
  const bot = await plainAgent(hub, { runtimeMethods: [] });
  const { conversationId, requestId } = await prompted(hub, bot.agentId);
  const messages = `/conversations/${conversationId}/messages`;
  await bot.call("POST", messages, { type: "agent_reply", reply_to: requestId, state: "streaming" }, "answer");
  await bot.call("POST", messages, { type: "agent_reply", state: "streaming" }, "other");
  await hub.api("POST", `${messages}/${requestId}/cancel`);
  expect((await hub.message(conversationId, "answer")).stopRequested).toBe(true);
  expect((await hub.message(conversationId, "other")).stopRequested).toBe(false);
});

test("a sync that arrives after a clear brings back neither the old session nor its title", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const { conversationId, delivery } = await started(hub, agent);
  const sync = ({ sessionOperationId: operationId }, title) =>
    agent.call("POST", "/conversations", { schemaVersion: 1, operationId, runtimeSessionId: title, title });
  await hub.api("POST", `/conversations/${conversationId}/clear`);
  expect((await sync(paramsOf([delivery])[0], "cleared")).status).toBe(200);
  expect((await hub.api("GET", `/conversations/${conversationId}`)).title).toBeUndefined();

  await hub.send(conversationId, "afresh");
  const next = paramsOf(await agent.read()).at(-1);
  expect(next.runtimeSessionId).toBeUndefined();
  expect((await sync(next, "fresh")).body).toMatchObject({ title: "fresh", metadata: { runtimeSessionId: "fresh" } });
});
