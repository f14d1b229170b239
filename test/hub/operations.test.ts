import { expect, test } from "vitest";
import { canvasSession, stockViewer } from "../support/canvas.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { eventStream, stockCentrifuge } from "../support/listeners.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { hubProcess } from "../support/process.js";
import { rawSocket, ticketUrl } from "../support/terminal.js";

test("logs JSON lines with request ids, and no secret, prompt, reply or ticket", async () => {
  const hub = await hubProcess({ args: ["--log-level", "debug"] });
  const agent = await plainAgent(hub, { capabilities: ["terminal"] });
  const token = await hub.userToken("user-1", [agent.agentId]);
  const reply = await started(hub, agent, "a private prompt", token);
  await agent.patch(reply, { body: "a private reply" });
  const ticket = await ticketUrl(hub, agent.agentId, "watch");
  await rawSocket(ticket);
  await (await rawSocket(ticket)).closed;
  const session = await canvasSession(hub, agent.agentId, "plan");
  await rawSocket(`${session.url}/${session.room}?token=${session.token}`);
  await hub.call("GET", `/api/v1/unknown?token=${token}`);
  const refused = await agent.patch(reply, '{"body": a private mistake');
  await hub.kill("SIGTERM");

  const log = hub.process.output.stderr;
  const lines = log
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(
    expect.objectContaining({ requestId: refused.headers.get("x-request-id"), status: 400, code: "invalid_json" }),
  );
  const secrets = [
    ADMIN_KEY,
    token,
    agent.lease.runtimeLeaseCredential,
    ticket.split("=")[1],
    session.token,
    "private",
  ];
  expect(secrets.filter((secret) => log.includes(secret))).toEqual([]);
});

test("counts requests and sockets for Prometheus", async () => {
  const hub = await testHub();
  await stockCentrifuge(await hub.api("POST", "/realtime/token"));
  await hub.call("GET", "/api/v1/conversations/unknown");
  const { text } = await hub.call("GET", "/metrics");
  expect(text).toContain('waggle_requests_total{route="GET /api/v1/conversations/:conversationId",status="404"} 1\n');
  expect(text).toContain("waggle_sockets 1\n");
});

test("is not healthy until the program that hosts it is ready", async () => {
  let isReady = false;
  const hub = await testHub({ isReady: () => isReady });
  expect((await hub.call("GET", "/healthz")).status).toBe(503);
  isReady = true;
  expect((await hub.call("GET", "/healthz")).status).toBe(200);
});

test("on SIGTERM it answers waiting reads, tells its viewers, and exits cleanly", async () => {
  const hub = await hubProcess();
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const waiting = agent.read(60_000);
  const heard = await stockCentrifuge(await hub.api("POST", "/realtime/token"));
  const stream = await eventStream(hub, reply.conversationId);
  await stockViewer(hub, agent.agentId, "plan");
  await expect.poll(async () => (await hub.call("GET", "/metrics")).text).toContain("waggle_long_polls 1\n");

  expect((await hub.kill("SIGTERM")).code).toBe(0);
  expect(await waiting).toEqual([]);
  await expect.poll(() => [heard.closes, stream.ended]).toEqual([[3001], true]);
  await hub.start();
  expect((await agent.patch(reply, { body: "goes on" })).status).toBe(200);
});
