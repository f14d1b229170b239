import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { items, storedItems } from "../support/canvas.js";
import { testHub } from "../support/hub.js";
import { faultProxy, listenForTest } from "../support/proxy.js";

test.each([
  ["is cut", (socket) => socket.destroy()],
  ["is answered 503", (socket) => socket.end("HTTP/1.1 503 Service Unavailable\r\ncontent-length: 0\r\n\r\n")],
])("a prompt gets its canvas although the agent's first socket %s", async (_, spoil) => {
  const hub = await testHub();
  const broken = await listenForTest(createServer().on("upgrade", (_, socket) => spoil(socket)));
  const proxy = await faultProxy(hub.url);
  let tokens = 0;
  const edit = (answer) => JSON.stringify({ ...JSON.parse(answer), relay_url: broken.url });
  proxy.fault = ({ path }) => (path.endsWith("/canvas/token") && ++tokens === 1 ? { edit } : undefined);
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys);
  const onPrompt = async ({ canvas }) => items((await canvas()).doc).set("drawn", true);
  const agent = await serveAgent({ hubUrl: proxy.url, agentId, keys, onPrompt, onError() {} });
  onTestFinished(() => agent.stop());

  const conversationId = await hub.newConversation(agentId);
  const { replyId } = await hub.api("POST", `/conversations/${conversationId}/messages`, { text: "draw" });
  const state = async () => (await hub.api("GET", `/conversations/${conversationId}/messages/${replyId}`)).state;
  await expect.poll(state).not.toBe("streaming");
  expect(await storedItems(hub, agentId, conversationId)).toEqual({ drawn: true });
});

test("a conversation that is deleted while its agent draws is no error", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  // The agent never reads of the deletion, so it learns of it from the canvas.
  let hasStarted = false;
  proxy.fault = ({ path }) => (path.endsWith("/deliveries/read") && hasStarted ? new Promise(() => {}) : undefined);
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys);
  const conversationId = await hub.newConversation(agentId);
  await hub.send(conversationId, "draw");
  const errors = [];
  let hasDrawn = false;
  async function onPrompt({ canvas }) {
    hasStarted = true;
    const { doc } = await canvas();
    await hub.api("DELETE", `/conversations/${conversationId}`);
    items(doc).set("late", true);
    hasDrawn = true;
  }
  const agent = await serveAgent({ hubUrl: proxy.url, agentId, keys, onPrompt, onError: (e) => errors.push(e) });
  onTestFinished(() => agent.stop());
  await expect.poll(() => hasDrawn).toBe(true);
  await agent.stop();
  expect(errors).toEqual([]);
});

test("a prompt gets its canvas although the network has duplicated its signed request", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  proxy.fault = async ({ method, path, headers, body }) => {
    if (!path.endsWith("/canvas/token")) return;
    proxy.fault = undefined;
    const signature = Object.entries(headers).filter(([name]) => name.startsWith("x-agent-"));
    await hub.call(method, path, { body, headers: Object.fromEntries(signature) });
  };
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys);
  const agent = await serveAgent({ hubUrl: proxy.url, agentId, keys, onPrompt: ({ canvas }) => canvas() });
  onTestFinished(() => agent.stop());

  const conversationId = await hub.newConversation(agentId);
  const { replyId } = await hub.send(conversationId, "draw");
  await expect.poll(async () => (await hub.message(conversationId, replyId)).state).toBe("completed");
  expect(proxy.requests.filter(({ path }) => path.endsWith("/canvas/token"))).toHaveLength(2);
});
