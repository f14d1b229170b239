import { expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { gate } from "./agent.js";

const REPLIES = 300;

test("hundreds of replies share requests, and do not all wait for one that is slow", async () => {
  const hub = await testHub({ leaseSeconds: 600 });
  const proxy = await faultProxy(hub.url);
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys);
  const replies = new Map();
  const agent = await serveAgent({
    hubUrl: proxy.url,
    agentId,
    keys,
    onPrompt: ({ conversationId, reply }) => new Promise((end) => replies.set(conversationId, { reply, end })),
  });
  onTestFinished(() => agent.stop({ graceMs: 0 }));
  await Promise.all(Array.from({ length: REPLIES }, async () => hub.send(await hub.newConversation(agentId), "go")));
  await expect.poll(() => replies.size).toBe(REPLIES);

  const batches = [];
  const held = gate();
  proxy.fault = ({ path, body }) => path.endsWith("/patches") && batches.push(JSON.parse(body)) === 1 && held.opened;
  for (const [id, { reply }] of replies) reply.appendBody(id);
  const flushes = [...replies.values()].map(({ reply }) => reply.flush());
  await Promise.any(flushes);
  held.open();
  await Promise.all(flushes);

  expect(batches.length).toBeLessThan(REPLIES / 10);
  for (const [id, { reply, end }] of replies) {
    expect((await hub.message(id, reply.id)).body).toBe(id);
    end();
  }
});
