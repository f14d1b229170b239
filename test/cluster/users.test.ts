import { expect, onTestFinished, test } from "vitest";
import { eventStream, stockCentrifuge } from "../support/listeners.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { queryStore, tablesHolding } from "../support/store.js";
import { webhookReceiver } from "../support/webhook-receiver.js";
import { testNodes } from "./nodes.js";

test("two nodes delete a user together, and a third closes that user's sockets", async () => {
  const [one, two, three] = await testNodes(3);
  const agent = await plainAgent(one);
  const token = await one.userToken("ann-lee", [agent.agentId]);
  const { conversationId } = await started(one, agent, "forgettable", token);
  await Promise.all(Array.from({ length: 40 }, () => two.newConversation(agent.agentId, token)));
  const share = await one.api("POST", `/conversations/${conversationId}/shares`, {}, token);
  const realtime = async (bearer) => stockCentrifuge(await three.api("POST", "/realtime/token", {}, bearer));
  const sockets = await Promise.all([token, share.token].map(realtime));
  await Promise.all([one, two].map((node) => node.api("DELETE", "/users/ann-lee")));
  for (const text of ["ann-lee", "forgettable"]) expect(await tablesHolding(one, text)).toEqual([]);
  await expect.poll(() => sockets.every(({ closes }) => closes.length > 0)).toBe(true);
});

test("a node that has not heard of a revocation still ends the token's streams", async () => {
  const [node] = await testNodes(1);
  const { agentId } = await plainAgent(node);
  const token = await node.userToken("ann", [agentId]);
  const stream = await eventStream(node, await node.newConversation(agentId, token), { token });
  await queryStore(node, `delete from credentials where "userId" = 'ann'`);
  await expect.poll(() => stream.ended).toBe(true);
});

test("of several nodes, one sends each webhook", async () => {
  const receiver = await webhookReceiver();
  onTestFinished(receiver.close);
  const [node] = await testNodes(3, receiver.options);
  const agent = await plainAgent(node);
  for (let count = 0; count < 20; count++) await agent.patch(await started(node, agent), { state: "completed" });
  await expect.poll(() => queryStore(node, "select id from jobs")).toEqual([]);
  expect([receiver.tries.length, receiver.events().length]).toEqual([20, 20]);
});
