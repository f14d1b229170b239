import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair, holdLease, serveAgent } from "waggle-harness";
import { testHub } from "../support/hub.js";
import { freePort } from "../support/process.js";
import { faultProxy, listenForTest } from "../support/proxy.js";
import { aborted, leased, served, stoppedClock } from "./agent.js";

const isOnline = async (hub) => (await hub.api("GET", "/agents")).agents[0].online;

test("renews its lease without changing it, and gives it up on stop", async () => {
  const hub = await testHub();
  const { authority, agentId } = await leased(hub);
  const heard = [];
  authority.subscribeLease((lease) => heard.push(lease));
  const first = authority.currentLease();
  expect(first).toMatchObject({ instanceId: agentId, runtimeEpoch: "1" });
  authority.renewNow();
  await expect.poll(() => heard).toMatchObject([{ leaseId: first.leaseId, runtimeEpoch: "1" }]);
  await authority.stop();
  expect([heard.at(-1), authority.currentLease(), await authority.closed, await isOnline(hub)]).toEqual([
    null,
    null,
    undefined,
    false,
  ]);
});

test("enrols with a token, and starts again with the same one", async () => {
  const hub = await testHub();
  const { id, enrollToken } = await hub.api("POST", "/agents", { name: "new" });
  const options = { hubUrl: hub.url, keys: generateAgentKeyPair(), enrollToken, onPrompt() {} };
  for (const epoch of ["1", "2"]) {
    const agent = await serveAgent(options);
    expect([agent.agentId, agent.authority.currentLease().runtimeEpoch]).toEqual([id, epoch]);
    await agent.stop();
  }
});

test("a start that cannot succeed is one clear error", async () => {
  const hub = await testHub();
  const other = await listenForTest(createServer((_request, response) => response.end("<html>")));
  const start = (options) =>
    serveAgent({ hubUrl: hub.url, agentId: "a", keys: generateAgentKeyPair(), onPrompt() {}, ...options });
  await expect(start({})).rejects.toMatchObject({ code: "not_enrolled" });
  await expect(start({ hubUrl: `http://127.0.0.1:${await freePort()}` })).rejects.toThrow(
    /^cannot reach the hub at .*ECONNREFUSED/,
  );
  await expect(start({ hubUrl: other.url })).rejects.toThrow(/check that this is the hub's URL/);
  await expect(start({ hubUrl: "hub" })).rejects.toThrow(/must start with http/);
  await expect(start({ agentId: undefined })).rejects.toThrow(/agentId or enrollToken/);
  await expect(start({ concurrency: 0 })).rejects.toThrow(/concurrency/);
  await expect(start({ onPrompt: undefined })).rejects.toThrow(/onPrompt/);
});

test("a revoked agent stops, and says why", async () => {
  const hub = await testHub();
  const { agent, agentId, errors } = await served(hub, () => {});
  await hub.api("DELETE", `/agents/${agentId}`);
  expect(await agent.closed).toMatchObject({ code: "agent_revoked" });
  expect(errors).toEqual([await agent.closed]);
});

test("an agent that may not be away, and whose lease has expired, aborts its handlers, registers again and goes on", async () => {
  const clock = stoppedClock();
  const hub = await testHub({ leaseSeconds: 1, now: clock.now });
  const proxy = await faultProxy(hub.url);
  let hasAborted = false;
  const onPrompt = async ({ text, reply, signal }) => {
    reply.appendBody(text);
    if (text === "lost") hasAborted = Boolean(await aborted(signal));
  };
  const { ask } = await served(hub, onPrompt, { hubUrl: proxy.url, awaySeconds: 0 });
  const lost = await ask("lost");
  await lost.reaches({ body: "lost" });
  proxy.fault = ({ path }) => path.endsWith("/heartbeat") && "drop-request";
  clock.run();
  await lost.reaches({ state: "failed", stopReason: "agent_lost", body: "lost" });
  clock.stop();
  proxy.fault = undefined;
  await (await ask("again")).reaches({ state: "completed", body: "again" });
  expect(hasAborted).toBe(true);
});

test("an expired agent does not push out a process that has registered since", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  const { authority, agentId, keys } = await leased(hub, { hubUrl: proxy.url });
  const successor = await holdLease({ hubUrl: hub.url, agentId, keys, methods: [] });
  onTestFinished(() => successor.stop());
  // As if the other process had registered between this answer and the next request.
  proxy.fault = ({ path }) =>
    path.endsWith("/heartbeat") && {
      status: 200,
      body: { status: "expired" },
      headers: { "waggle-features": "resume" },
    };
  authority.renewNow();
  expect(await authority.closed).toMatchObject({ code: "lease_fenced" });
  expect(await isOnline(hub)).toBe(true);
});
