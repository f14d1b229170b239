import { expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";

const REPLIES = 300;

test("hundreds of replies take turns in shared requests, and do not all wait for one that is slow", async () => {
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
  for (let count = 0; count < REPLIES; count++) await hub.send(await hub.newConversation(agentId), "go");
  await expect.poll(() => replies.size).toBe(REPLIES);

  const batches = [];
  let letFirstPass;
  proxy.fault = ({ path, body }) => {
    if (!path.endsWith("/patches") || batches.push(JSON.parse(body).patches) > 1) return undefined;
    return new Promise((resolve) => {
      letFirstPass = resolve;
    });
  };
  for (const [id, { reply }] of replies) reply.appendBody(id);
  await expect.poll(() => batches.length).toBe(2);
  for (const { reply } of replies.values()) reply.appendBody("!");
  letFirstPass();
  await Promise.all([...replies.values()].map(({ reply }) => reply.flush()));

  // Those that were still waiting for their turn sent both chunks as one.
  expect(batches.flat().length).toBeLessThan(2 * REPLIES);
  for (const [id, { reply, end }] of replies) {
    expect((await hub.message(id, reply.id)).body).toBe(`${id}!`);
    end();
  }
});
