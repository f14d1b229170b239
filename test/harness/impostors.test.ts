// Tunnels, gateways and captive portals answer in the hub's place. None of their answers may settle anything.

import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { gate, served, stoppedClock } from "./agent.js";

test.each([
  ["a 404 page", { status: 404, body: "the endpoint is offline" }],
  ["a gateway's own JSON error", { status: 404, body: { error: { code: "not_found", message: "no deployment" } } }],
  ["a demand to sign in", { status: 401, body: { error: { code: "lease_fenced", message: "sign in" } } }],
  ["a 413 page", { status: 413, body: "too large" }],
  ["a redirect", { status: 302, headers: { location: "/portal" } }],
  ["an empty success", { status: 200, body: {} }],
])("a reply outlives a tunnel that answers everything with %s", async (_what, answer) => {
  const hub = await testHub({ leaseSeconds: 600 });
  const proxy = await faultProxy(hub.url);
  const down = gate();
  const onPrompt = async ({ text, reply, history, syncConversation, requestApproval }) => {
    reply.appendBody(text);
    await down.opened;
    reply.appendBody(", more");
    const asking = requestApproval({ title: "Go on?", timeoutMs: 0 });
    await Promise.all([history(), syncConversation({ runtimeSessionId: "s", title: "Named" }), asking]);
  };
  const { agent, ask, conversationId } = await served(hub, onPrompt, { hubUrl: proxy.url });
  const prompt = await ask("begun");
  await prompt.reaches({ body: "begun" });
  const refused = [];
  proxy.fault = ({ path }) => refused.push(path) && answer;
  proxy.cut();
  down.open();
  agent.authority.renewNow();
  await expect.poll(() => refused.filter((path) => path.endsWith("/patches")).length).toBeGreaterThan(2);
  proxy.fault = undefined;
  expect(await prompt.ended()).toMatchObject({ state: "completed", body: "begun, more" });
  expect((await hub.api("GET", `/conversations/${conversationId}`)).title).toBe("Named");
  await (await ask("next")).reaches({ state: "completed" });
});

test.each([403, 413])(
  "a reply fails when a proxy that lets all else through keeps answering its patch with %i",
  async (status) => {
    const hub = await testHub({ leaseSeconds: 1, now: stoppedClock().now });
    const proxy = await faultProxy(hub.url);
    const { ask, errors } = await served(hub, ({ text, reply }) => reply.appendBody(text), { hubUrl: proxy.url });
    proxy.fault = ({ path, body }) => path.endsWith("/patches") && body.includes("<script>") && { status };
    expect(await (await ask("<script>")).ended()).toMatchObject({ state: "failed", stopReason: "error" });
    await expect.poll(() => errors).toMatchObject([{ status }]);
    await (await ask("next")).reaches({ state: "completed" });
  },
);

test("a reply fails at once when a proxy refuses its large patch as too large", async () => {
  const hub = await testHub({ leaseSeconds: 600 });
  const proxy = await faultProxy(hub.url);
  const { ask, errors } = await served(hub, ({ reply }) => reply.addPart("x".repeat(200_000)), { hubUrl: proxy.url });
  proxy.fault = ({ body }) => body.length > 100_000 && { status: 413 };
  expect(await (await ask("go")).ended()).toMatchObject({ state: "failed", stopReason: "error" });
  await expect.poll(() => errors).toMatchObject([{ status: 413, code: "too_large" }]);
});

test("an agent that has not had a delivery yet also tells the hub from what answers in its place", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  const { agent, conversationId } = await served(hub, () => {}, { hubUrl: proxy.url });
  let puts = 0;
  const answer = { status: 404, body: { error: { code: "not_found", message: "no deployment" } } };
  proxy.fault = ({ method }) => method === "PUT" && ++puts === 1 && answer;
  await agent.startReply(conversationId, ({ reply }) => reply.appendBody("Good morning"));
  const { messages } = await hub.api("GET", `/conversations/${conversationId}/messages`);
  expect(messages).toMatchObject([{ state: "completed", body: "Good morning" }]);
});
