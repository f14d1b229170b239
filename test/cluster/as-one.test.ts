import fc from "fast-check";
import { Redis } from "ioredis";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { eventStream, stockCentrifuge, typesOf } from "../support/listeners.js";
import {
  enrolled,
  plainAgent,
  plainKeys,
  prompted,
  REGISTRATIONS,
  refusalOf,
  register,
  registrationPayload,
  signedPost,
  started,
  withProof,
} from "../support/plain-harness.js";
import { onNode, testNodes } from "./nodes.js";

const successes = async (calls) => (await Promise.all(calls)).filter(({ status }) => status < 300);

test("a nonce, an enrolment token and a sign-in link are good once in the whole cluster", async () => {
  const nodes = await testNodes(3);
  const { keys, agentId } = await enrolled(nodes[0]);
  const registration = withProof(keys, agentId, "runtime.register", registrationPayload());
  const once = { nonce: crypto.randomUUID() };
  expect(await successes(nodes.map((node) => signedPost(node, keys, REGISTRATIONS, registration, once)))).toHaveLength(
    1,
  );

  const { enrollToken: token } = await nodes[0].api("POST", "/agents", { name: "Invited" });
  expect(await successes(nodes.map((node) => signedPost(node, plainKeys(), "/api/v1/enroll", { token })))).toHaveLength(
    1,
  );

  const link = new URL((await nodes[0].api("POST", "/sign-in-links")).url).hash.replace("#sign-in=", "");
  expect(await successes(nodes.map((node) => node.call("POST", "/api/v1/sessions", { token: link })))).toHaveLength(1);
});

test("a prompt sent to every node at once is stored once, and one waiting read gets it", async () => {
  const nodes = await testNodes(3);
  const agent = await plainAgent(nodes[0]);
  const path = `/api/v1/conversations/${await nodes[0].newConversation(agent.agentId)}/messages`;
  const reads = nodes.map((node) => onNode(node, agent).read());
  const options = { body: { text: "once" }, headers: { "idempotency-key": "same" } };
  const answers = await Promise.all(nodes.map((node) => node.call("POST", path, options)));
  expect(new Set(answers.map(({ body }) => body.replyId))).toEqual(new Set([expect.any(String)]));
  expect(await Promise.race(reads)).toHaveLength(1);
  await Promise.all(nodes.map((node) => node.stop()));
  expect((await Promise.all(reads)).flat()).toHaveLength(1);
});

test("a reply is the same on every node, whichever nodes take its patches and their repeats", async () => {
  const nodes = await testNodes(3);
  const agent = await plainAgent(nodes[0]);
  const anyNode = fc.nat(2).map((at) => nodes[at]);
  const text = fc.string({ unit: "binary", minLength: 1 });
  const steps = fc.array(fc.record({ text, first: anyNode, again: anyNode, reader: anyNode }), { minLength: 1 });
  const property = fc.asyncProperty(steps, async (steps) => {
    const reply = await started(nodes[0], agent);
    let body = "";
    for (const [at, { text, first, again, reader }] of steps.entries()) {
      const patch = { body_append: text, body_from: Buffer.byteLength(body) };
      body += text;
      expect(
        await successes([first, again].map((node) => onNode(node, agent).patch(reply, patch, `k${at}`))),
      ).toHaveLength(2);
      expect((await reader.message(reply.conversationId, reply.replyId)).body).toBe(body);
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 10 });
});

test("a takeover on one node fences a writer that is busy on another", async () => {
  const [a, b] = await testNodes(2);
  const identity = await enrolled(a);
  for (let round = 0; round < 5; round++) {
    const agent = await register(a, identity);
    const reply = await started(a, agent);
    let acknowledged = 0;
    const writing = (async () => {
      for (; ; acknowledged++) {
        const answer = await agent.patch(reply, { body_append: "x", body_from: acknowledged });
        if (answer.status !== 200) return refusalOf(answer);
      }
    })();
    await expect.poll(() => acknowledged).toBeGreaterThan(round);
    await register(b, identity);
    const atTakeover = await b.message(reply.conversationId, reply.replyId);
    expect(await writing).toBe("401 lease_fenced");
    expect(atTakeover).toMatchObject({ body: "x".repeat(acknowledged), stopReason: "agent_lost" });
    expect(await a.message(reply.conversationId, reply.replyId)).toEqual(atTakeover);
  }
});

test("viewers hear each event once on any node, and a revocation on one closes them on all", async () => {
  const [a, b] = await testNodes(2);
  const agent = await plainAgent(a);
  const reply = await started(a, agent);
  const viewers = await Promise.all(
    [a, b].map(async (node) => stockCentrifuge(await node.api("POST", "/realtime/token"))),
  );
  await agent.patch(reply, { body_append: "hi", body_from: 0 });
  await agent.patch(reply, { state: "completed" });
  for (const viewer of viewers) await expect.poll(() => typesOf(viewer)).toContain("message.terminal");
  for (const viewer of viewers) expect(typesOf(viewer).filter((type) => type === "message.delta")).toHaveLength(1);
  await a.api("POST", "/admin/key");
  for (const viewer of viewers) await expect.poll(() => viewer.closes).toEqual([3503]);
});

test("Redis carries an agent's events only while a node has a listener, on channels of that database alone", async () => {
  const [[a, b], [stranger]] = await Promise.all([testNodes(2), testNodes(1)]);
  const redis = new Redis(inject("redisUrl"));
  onTestFinished(() => redis.disconnect());
  const { agentId } = await enrolled(a);
  const { conversationId } = await prompted(a, agentId);
  const channels = () => redis.pubsub("CHANNELS", `*${agentId}`);
  expect(await channels()).toEqual([]);
  const stream = await eventStream(b, conversationId);
  await expect.poll(channels).toHaveLength(1);
  expect((await redis.pubsub("NUMSUB", ...(await channels()))).flat()).toEqual([expect.any(String), 1]);
  stream.close();
  await expect.poll(channels).toEqual([]);

  const [ours, theirs] = await Promise.all(
    [b, stranger].map(async (node) => stockCentrifuge(await node.api("POST", "/realtime/token", { compact: true }))),
  );
  await a.api("POST", "/agents", { name: "Ours" });
  await expect.poll(() => JSON.stringify(ours.events)).toContain("Ours");
  await stranger.api("POST", "/agents", { name: "Theirs" });
  await expect.poll(() => JSON.stringify(theirs.events)).toContain("Theirs");
  expect(JSON.stringify(theirs.events)).not.toContain("Ours");
});

test("times come from the database, not from a node's own clock", async () => {
  const before = Date.now();
  vi.useFakeTimers({ toFake: ["Date"], now: 0, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const [node] = await testNodes(1);
  const { expiresAt } = await node.api("POST", "/sign-in-links");
  expect(new Date(expiresAt).getTime()).toBeGreaterThan(before);
});
