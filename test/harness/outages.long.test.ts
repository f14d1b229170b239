import { expect, onTestFinished, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { hubProcess } from "../support/process.js";
import { faultProxy } from "../support/proxy.js";
import { agentProcess, enrolled, gate, served, stoppedClock } from "./agent.js";

test("the reply of an agent that is killed is away, and then fails as agent_lost with its text kept", async () => {
  const clock = stoppedClock();
  let aheadMs = 0;
  const hub = await testHub({ leaseSeconds: 1, now: () => clock.now() + aheadMs });
  const own = await enrolled(hub);
  const agent = await agentProcess(hub, own);
  const prompt = await own.ask("hi");
  await prompt.reaches({ body: "begun" });
  await agent.kill("SIGKILL");
  clock.run();
  await prompt.reaches({ state: "streaming", away: true });
  aheadMs = 600_000;
  expect(await prompt.ended()).toMatchObject({ state: "failed", stopReason: "agent_lost", body: "begun" });
});

test("an agent that wakes up after another has taken its key is refused, and stops", async () => {
  const hub = await testHub();
  const own = await enrolled(hub);
  const first = await agentProcess(hub, own);
  const prompt = await own.ask("hi");
  await prompt.reaches({ body: "begun" });
  first.child.kill("SIGSTOP");
  await agentProcess(hub, own);
  first.child.stdin.write("go on\n");
  first.child.kill("SIGCONT");
  const { stdout, stderr } = await first.exited;
  expect(stdout.split("\n")).toEqual(
    expect.arrayContaining(["append refused", "finalize refused", "closed: lease_fenced"]),
  );
  expect(stderr).toContain("another process has registered");
  expect(await prompt.read()).toMatchObject({ state: "failed", stopReason: "agent_lost", body: "begun" });
  await (await own.ask("next")).reaches({ state: "streaming", body: "begun" });
});

test("a reply goes on, byte for byte, when the hub is killed and is away for longer than the lease", async () => {
  const hub = await hubProcess({ args: ["--lease-seconds", "3"] });
  let written = "";
  let isBack = false;
  const { agent, ask } = await served(hub, async ({ reply, signal }) => {
    for (let count = 0; !isBack && !signal.aborted; count++) {
      written += `${count}蜂😀`;
      reply.appendBody(`${count}蜂😀`);
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
  });
  const prompt = await ask("go");
  await prompt.reaches({ body: expect.stringContaining("20蜂") });
  await hub.kill("SIGKILL");
  await expect.poll(() => Date.parse(agent.authority.currentLease().leaseExpiresAt) < Date.now()).toBe(true);
  await hub.start();
  isBack = true;
  expect(await prompt.ended()).toMatchObject({ state: "completed", body: written });
  expect(agent.authority.currentLease().runtimeEpoch).toBe("1");
});

test("an answer appears after a silence in which a proxy has cut every idle connection", async () => {
  const hub = await testHub();
  const [agentSide, viewerSide] = [await faultProxy(hub.url), await faultProxy(hub.url, { idleMs: 500 })];
  const { open, opened } = gate();
  const { ask, conversationId } = await served(hub, async ({ reply }) => reply.appendBody(await opened), {
    hubUrl: agentSide.url,
  });
  const client = createClient({ hubUrl: viewerSide.url, token: ADMIN_KEY });
  onTestFinished(() => client.close());
  const view = client.watchConversation(conversationId);
  view.subscribe(() => {});
  await (await ask("think")).reaches({ queued: false });
  const before = agentSide.requests.length;
  agentSide.cutWhenIdle(500);
  await expect
    .poll(() => agentSide.requests.slice(before).filter(({ path }) => path.endsWith("/read")).length)
    .toBeGreaterThan(3);
  open("at last");
  await expect.poll(() => view.getSnapshot().messages[1]).toMatchObject({ state: "completed", body: "at last" });
});

test.each([
  ["its patches, the last one too", "/patches", () => ({ status: 404 }), "failed"],
  ["the answers to its ack", "/ack", () => ({ edit: () => "<html>" }), "completed"],
])("a reply ends once a proxy that long kept back %s lets them through", async (_what, route, answer, state) => {
  const hub = await testHub({ leaseSeconds: 1, now: stoppedClock().now });
  const proxy = await faultProxy(hub.url);
  const { ask } = await served(hub, ({ text, reply }) => reply.appendBody(text), { hubUrl: proxy.url });
  let heartbeats = 0;
  proxy.fault = ({ path }) => {
    if (path.endsWith("/heartbeat")) heartbeats++;
    return path.endsWith(route) && answer();
  };
  const prompt = await ask("hello");
  await expect.poll(() => heartbeats).toBeGreaterThan(16);
  proxy.fault = undefined;
  expect((await prompt.ended()).state).toBe(state);
  await (await ask("next")).reaches({ state: "completed" });
});
