import { expect, test } from "vitest";
import { stoppedClock } from "../harness/agent.js";
import { testHub } from "../support/hub.js";
import {
  enrolled,
  plainAgent,
  plainKeys,
  prompted,
  REGISTRATIONS,
  refusalOf,
  register,
  registrationPayload,
  signedHeaders,
  signedPost,
  started,
  withProof,
} from "../support/plain-harness.js";

const isOnline = async (hub) => (await hub.api("GET", "/agents")).agents[0].online;

test("answers a registration and a heartbeat as the wire describes them", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub, { runtimeMethods: ["session/prompt", "made/up"], capabilities: ["unknown"] });
  expect(agent.lease).toEqual({
    status: "active",
    instanceId: agent.agentId,
    leaseId: expect.any(String),
    runtimeEpoch: "1",
    runtimeLeaseCredential: expect.any(String),
    leaseExpiresAt: expect.stringMatching(/^\d{4}-.*Z$/),
    heartbeatIntervalMs: 10_000,
    journalStoreId: "journal",
    journalGeneration: "1",
  });
  const { body } = await agent.heartbeat();
  expect(body).toMatchObject({ status: "renewed", runtimeLeaseCredential: agent.lease.runtimeLeaseCredential });
  expect(body.leaseExpiresAt >= agent.lease.leaseExpiresAt).toBe(true);
  expect(await isOnline(hub)).toBe(true);
});

test("a new registration fences the old one and fails its reply with the text kept", async () => {
  const hub = await testHub();
  const old = await plainAgent(hub);
  const reply = await started(hub, old);
  await old.patch(reply, { body_append: "so far", body_from: 0 });
  const waitingRead = old.deliveries("read", { maxCount: 1, blockMs: 30_000 });

  expect((await register(hub, old)).lease.runtimeEpoch).toBe("2");
  expect(refusalOf(await waitingRead)).toBe("401 lease_fenced");
  expect(refusalOf(await old.patch(reply, { body_append: "!", body_from: 6 }))).toBe("401 lease_fenced");
  expect((await old.heartbeat()).body).toEqual({ status: "fenced" });
  expect(await hub.message(reply.conversationId, reply.replyId)).toMatchObject({
    body: "so far",
    state: "failed",
    stopReason: "agent_lost",
  });
});

test("a silent lease expires, and is fenced rather than expired once another has registered", async () => {
  const clock = stoppedClock();
  const hub = await testHub({ leaseSeconds: 0.5, now: clock.now });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  clock.run();
  await expect.poll(() => hub.message(reply.conversationId, reply.replyId)).toMatchObject({ stopReason: "agent_lost" });
  clock.stop();
  expect(await isOnline(hub)).toBe(false);
  expect((await agent.heartbeat()).body).toEqual({ status: "expired" });
  expect(refusalOf(await agent.row(reply))).toBe("401 lease_expired");

  const { handlerIdentity } = agent.payload;
  expect((await register(hub, agent, { handlerIdentity, resume: true })).lease.status).toBe("active");
  await register(hub, agent);
  expect((await register(hub, agent, { handlerIdentity, resume: true })).lease).toEqual({ status: "fenced" });
  expect((await agent.heartbeat()).body).toEqual({ status: "fenced" });
});

test("a hub that was down for longer than the lease lets its agent carry on", async () => {
  let aheadMs = 0;
  const hub = await testHub({ leaseSeconds: 100, now: () => Date.now() + aheadMs });
  const agent = await plainAgent(hub);
  const [reply, stopped] = [await started(hub, agent), await started(hub, agent)];
  await hub.api("POST", `/conversations/${stopped.conversationId}/messages/${stopped.replyId}/cancel`);
  await hub.stop();
  aheadMs = 200_000;
  await hub.start();
  // The hub ends an unheeded Stop right after it has looked at the late leases.
  await expect
    .poll(() => hub.message(stopped.conversationId, stopped.replyId))
    .toMatchObject({ stopReason: "user_stop" });
  expect((await agent.heartbeat()).body.status).toBe("renewed");
  expect((await agent.patch(reply, { body: "done", state: "completed" })).status).toBe(200);
});

test("refuses a registration whose key, signature, time, nonce or proof is wrong", async () => {
  const hub = await testHub();
  const { keys, agentId } = await enrolled(hub);
  const body = () => withProof(keys, agentId, "runtime.register", registrationPayload());
  const post = async (payload, options, signer = keys) =>
    refusalOf(await signedPost(hub, signer, REGISTRATIONS, payload, options));

  expect(await post(body(), {}, plainKeys())).toBe("401 not_enrolled");
  expect(await post(body(), {}, { ...plainKeys(), publicKey: keys.publicKey })).toBe("401 bad_signature");
  expect(await post(body(), { timestamp: Math.floor(Date.now() / 1000) - 3600 })).toBe("401 stale_timestamp");
  expect(await post({ ...body(), handlerIdentity: "changed" })).toBe("401 bad_signature");
  expect(await post({ ...body(), signature: body().signature })).toBe("401 bad_signature");
  expect(await post(withProof(keys, agentId, "runtime.heartbeat", registrationPayload()))).toBe("401 bad_signature");
  expect(await post(withProof(keys, "agent_other", "runtime.register", registrationPayload()))).toBe("403 forbidden");
  const headers = signedHeaders(keys, "POST", REGISTRATIONS, "{}");
  expect(refusalOf(await hub.call("POST", REGISTRATIONS, { body: body(), headers }))).toBe("401 bad_signature");
  expect(await isOnline(hub)).toBe(false);

  expect(await post(body(), { nonce: "once" })).toBe("200 undefined");
  await hub.restart();
  expect(await post(body(), { nonce: "once" })).toBe("401 nonce_reused");
});

test("revoking an agent ends its lease, its replies and its queue, and frees its name and key", async () => {
  const hub = await testHub();
  const keys = plainKeys();
  const agent = await register(hub, { keys, agentId: await hub.addAgent(keys, "builder") });
  const replies = [await started(hub, agent), await prompted(hub, agent.agentId)];
  await hub.api("DELETE", `/agents/${agent.agentId}`);

  for (const { conversationId, replyId } of replies) {
    expect(await hub.message(conversationId, replyId)).toMatchObject({ state: "failed", stopReason: "agent_lost" });
  }
  expect(refusalOf(await agent.row(replies[0]))).toBe("401 agent_revoked");
  expect(refusalOf(await agent.heartbeat())).toBe("401 agent_revoked");
  await expect(hub.send(replies[0].conversationId, "anyone?")).rejects.toThrow("revoked");
  expect((await hub.api("GET", "/agents")).agents).toEqual([]);
  expect(await hub.addAgent(keys, "builder")).not.toBe(agent.agentId);
});
