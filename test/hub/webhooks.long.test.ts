import { expect, onTestFinished, test } from "vitest";
import { served } from "../harness/agent.js";
import { testHub } from "../support/hub.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { hubProcess } from "../support/process.js";
import { pushService, subscribedDevice } from "../support/push-service.js";
import { queryStore } from "../support/store.js";
import { webhookReceiver } from "../support/webhook-receiver.js";

async function ownReceiver() {
  const receiver = await webhookReceiver();
  onTestFinished(receiver.close);
  return receiver;
}

const jobsOf = (hub) => queryStore(hub, "select * from jobs where kind = 'webhook'");

async function metric(hub, name) {
  return Number(new RegExp(`^waggle_${name} (\\d+)`, "m").exec((await hub.call("GET", "/metrics")).text)?.[1]);
}

async function endReplies(hub, agent, count) {
  const replies = [];
  while (replies.length < count) {
    replies.push(await started(hub, agent));
    await agent.patch(replies.at(-1), { body: "done", state: "completed" });
  }
  return replies;
}

test("the receiver hears of each approval that waits and each reply that ends, once and without their text", async () => {
  const receiver = await ownReceiver();
  const hub = await testHub(receiver.options);
  const { agentId } = await served(hub, async ({ text, reply, requestApproval }) => {
    if (text === "fail") throw new Error("no");
    await Promise.all(["a", "b"].map((id) => requestApproval({ id, title: "Private?" })));
    reply.appendBody("private");
  });
  const token = await hub.userToken("ann", [agentId]);
  const conversationId = await hub.newConversation(agentId, token);
  const [asking, withdrawn, failing] = [
    await hub.send(conversationId, "private", token),
    await hub.send(conversationId, "never mind", token),
    await hub.send(conversationId, "fail", token),
  ];
  await expect.poll(() => receiver.events().length).toBe(2);
  const path = ({ replyId }) => `/conversations/${conversationId}/messages/${replyId}`;
  await hub.api("POST", `${path(withdrawn)}/cancel`, {});
  const { approvals } = await hub.message(conversationId, asking.replyId);
  for (const { id, options } of approvals)
    await hub.api("POST", `${path(asking)}/approvals/${id}`, { optionId: options[0].id });

  await expect.poll(() => metric(hub, "webhooks_delivered_total")).toBe(5);
  await expect.poll(() => jobsOf(hub)).toEqual([]);
  const event = (type, { requestId, replyId }, more) => ({
    type,
    timestamp: expect.stringMatching(/^\d{4}-.*Z$/),
    data: { agentId, conversationId, userId: "ann", messageId: replyId, replyTo: requestId, ...more },
  });
  expect(receiver.tries).toHaveLength(5);
  expect(receiver.events()).toEqual(
    expect.arrayContaining([
      ...approvals.map(({ id }) => event("approval.requested", asking, { approvalId: id })),
      event("reply.ended", withdrawn, { state: "cancelled", stopReason: "user_stop" }),
      event("reply.ended", asking, { state: "completed", stopReason: "end_turn" }),
      event("reply.ended", failing, { state: "failed", stopReason: "error" }),
    ]),
  );
});

test("the receiver hears of a quiet request only once its time has passed without an answer", async () => {
  const receiver = await ownReceiver();
  const hub = await testHub(receiver.options);
  const { agentId } = await served(hub, ({ requestApproval }) =>
    Promise.all([3_600_000, 50].map((quietMs) => requestApproval({ id: `${quietMs}`, title: "Go?", quietMs }))),
  );
  const conversationId = await hub.newConversation(agentId);
  const { replyId } = await hub.send(conversationId, "go");
  await expect.poll(() => receiver.events().length).toBeGreaterThan(0);
  await expect.poll(async () => (await hub.message(conversationId, replyId)).approvals).toHaveLength(2);
  await expect.poll(() => jobsOf(hub)).toEqual([]);
  expect(receiver.events()).toMatchObject([{ type: "approval.requested", data: { approvalId: "50" } }]);
});

test("a message that an agent posts whole counts as a reply that has ended", async () => {
  const receiver = await ownReceiver();
  const hub = await testHub(receiver.options);
  const agent = await plainAgent(hub);
  const id = await hub.newConversation(agent.agentId);
  const post = { type: "agent_reply", content: { text: "hi" } };
  for (const _ of ["first", "repeat"]) await agent.call("POST", `/conversations/${id}/messages`, post, "one");
  await expect.poll(() => jobsOf(hub)).toEqual([]);
  expect(receiver.tries).toMatchObject([{ event: { type: "reply.ended", data: { state: "completed" } } }]);
});

test("an event outlasts a redirect, a refusal and a crash with the same id and body, and no secret is logged", async () => {
  const receiver = await ownReceiver();
  const { webhookUrl, webhookSecret } = receiver.options;
  const hub = await hubProcess({
    args: ["--webhook-url", webhookUrl, "--log-level", "debug"],
    env: { WAGGLE_WEBHOOK_SECRET: webhookSecret },
  });
  const agent = await plainAgent(hub);
  const token = await hub.userToken("ann", [agent.agentId], { claims: { plan: "private-plan" } });
  const statuses = [307, 400];
  receiver.answer = (response) =>
    response.writeHead(statuses.shift() ?? 200, { location: "/elsewhere", "retry-after": 3600 }).end();
  await agent.patch(await started(hub, agent, "hello", token), { state: "completed" });
  const waitsForRetry = (tries) =>
    expect
      .poll(async () => (await jobsOf(hub)).map((job) => [Number(job.tries), job.dueAt > Date.now() + 1_800_000]))
      .toEqual([[tries, true]]);
  const makeDue = () => queryStore(hub, 'update jobs set "dueAt" = 0');
  await waitsForRetry(1);
  await makeDue();
  await waitsForRetry(2);
  const { stdout, stderr } = await hub.kill();
  await makeDue();
  await hub.start();
  await expect.poll(() => jobsOf(hub)).toEqual([]);

  const [first] = receiver.tries;
  expect(receiver.tries).toEqual([first, first, first]);
  expect(stderr).toContain("answered a webhook with 307");
  for (const secret of ["private-path", "private-plan", webhookSecret.slice(6)])
    expect(stdout + stderr).not.toContain(secret);
});

test("a receiver that says nothing holds up no reply and no push, and keeps its events over a shutdown", async () => {
  const [receiver, service] = [await ownReceiver(), await pushService()];
  let now = Date.now();
  const hub = await testHub({ ...receiver.options, pushHosts: [service.host], now: () => now, leaseSeconds: 86_400 });
  await subscribedDevice(hub, `${service.origin}/phone`);
  const { answer } = receiver;
  receiver.answer = () => {};
  await endReplies(hub, await plainAgent(hub), 50);
  await expect.poll(() => receiver.tries.length).toBeGreaterThan(0);
  now += 10_000;
  await expect.poll(() => service.pushes.length).toBe(50);
  await expect.poll(() => metric(hub, "webhooks_waiting")).toBe(50);

  await hub.stop();
  receiver.answer = answer;
  now += 10_000;
  await hub.start();
  await expect.poll(() => metric(hub, "webhooks_delivered_total")).toBe(50);
  expect(receiver.events()).toHaveLength(50);
});

test("the oldest events go when too many wait, and any after a day", async () => {
  const receiver = await ownReceiver();
  receiver.answer = (response) => response.writeHead(503).end();
  let now = Date.now();
  const limits = { webhookBacklog: 3 };
  const hub = await testHub({ ...receiver.options, limits, now: () => now++, leaseSeconds: 86_400 });
  const replies = await endReplies(hub, await plainAgent(hub), 8);
  await expect.poll(() => metric(hub, "webhooks_dropped_total")).toBe(5);
  expect((await jobsOf(hub)).map((job) => job.conversationId).sort()).toEqual(
    replies
      .slice(5)
      .map((reply) => reply.conversationId)
      .sort(),
  );
  await expect.poll(() => metric(hub, "webhook_failures_total")).toBeGreaterThan(0);
  const droppedAfterADay = () => {
    now += 25 * 3600_000;
    return metric(hub, "webhooks_dropped_total");
  };
  await expect.poll(droppedAfterADay).toBeGreaterThanOrEqual(8);
  await expect.poll(() => jobsOf(hub)).toEqual([]);
});

test("a hub without a webhook queues nothing", async () => {
  const hub = await testHub();
  await endReplies(hub, await plainAgent(hub), 1);
  expect(await jobsOf(hub)).toEqual([]);
});

const SECRET = `whsec_${Buffer.alloc(24, "hidden").toString("base64")}`;

test.each([
  ["http://127.0.0.1/hidden", undefined, "needs --webhook-secret"],
  [undefined, SECRET, "needs --webhook-url"],
  ["127.0.0.1/hidden", SECRET, "must be like https://"],
  ["http://me:hidden@127.0.0.1/", SECRET, "no user name or password"],
  ["http://127.0.0.1/", "whsec_hiddenAB", "at least 24 bytes"],
  ["http://127.0.0.1/", "a hidden phrase that is long enough, but is no base64", "in base64"],
])("a hub does not start with the URL %s and the secret %s", async (webhookUrl, webhookSecret, problem) => {
  const { message } = await testHub({ webhookUrl, webhookSecret }).catch((error) => error);
  expect(message).toContain(problem);
  expect(message).not.toMatch(/hidden|aGlk/);
});
