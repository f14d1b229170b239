import { expect, onTestFinished, test } from "vitest";
import { subscribeRuntimeRealtime } from "waggle-harness";
import { createClient } from "waggle-harness/client";
import { gate, served } from "../harness/agent.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { plainAgent, prompted, started } from "../support/plain-harness.js";

const WITHDRAWN = { role: "user", state: "cancelled", stopReason: "withdrawn" };
const cancel = (hub, conversationId, id) =>
  hub.api("POST", `/conversations/${conversationId}/messages/${id}/cancel`, {});

test("history() leaves out withdrawn prompts and their replies, and its limit counts the rest", async () => {
  const { open, opened } = gate();
  const { ask } = await served(await testHub(), async ({ text, reply, history }) => {
    if (text === "first") return reply.appendBody(await opened);
    const texts = async (options) => (await history(options)).map(({ text }) => text);
    reply.appendBody(JSON.stringify([await texts(), await texts({ limit: 1 })]));
  });
  await ask("first");
  await (await ask("Drop the table")).stop();
  open("done");
  const { body } = await (await ask("Go ahead with everything above")).ended();
  expect(JSON.parse(body)).toEqual([["first", "done"], ["done"]]);
});

test("no route shows a harness a prompt while it waits, or once it is withdrawn", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const seen = [];
  const connected = gate();
  const onState = (state) => state === "connected" && connected.open();
  const onEvent = (event) => seen.push(event);
  const subscription = await subscribeRuntimeRealtime({ origin: hub.url, credential: agent.lease, onEvent, onState });
  onTestFinished(() => subscription.close());
  await connected.opened;
  const first = await started(hub, agent, "first");
  const { conversationId } = first;
  const { requestId } = await hub.send(conversationId, "Drop the table");
  await hub.send(conversationId, "last");
  const look = async () => {
    for (const path of ["", `/${requestId}`])
      seen.push((await agent.call("GET", `/conversations/${conversationId}/messages${path}`)).body);
  };
  await look();
  await cancel(hub, conversationId, requestId);
  await agent.patch(first, { state: "completed" });
  await look();
  await expect
    .poll(() => seen.filter(({ type }) => type === "message.created").map(({ data }) => data.message.body))
    .toEqual(["first", "last"]);
  expect(JSON.stringify([seen, await agent.read()])).not.toContain("Drop");
  expect(await hub.message(conversationId, requestId)).toMatchObject({ ...WITHDRAWN, body: "Drop the table" });
});

test("a title that came from a withdrawn prompt goes with it", async () => {
  const hub = await testHub();
  const { conversationId, requestId } = await prompted(hub, (await plainAgent(hub)).agentId, "Drop the table");
  await cancel(hub, conversationId, requestId);
  await hub.send(conversationId, "Hello");
  expect((await hub.api("GET", `/conversations/${conversationId}`)).title).toBe("Hello");
});

test("a bot's prompt is withdrawn too, unless the bot turns out to have heard it", async () => {
  const hub = await testHub();
  const bot = await plainAgent(hub, { runtimeMethods: [] });
  const { conversationId, requestId } = await prompted(hub, bot.agentId);
  await cancel(hub, conversationId, requestId);
  const path = `/conversations/${conversationId}/messages`;
  expect((await bot.call("GET", path)).body.messages).toEqual([]);
  await bot.call("POST", path, { type: "agent_reply", reply_to: requestId }, "answer");
  expect((await hub.message(conversationId, requestId)).state).toBe("completed");
});

test("a harness that takes prompts cannot bring a withdrawn one back by naming it", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const { conversationId, requestId } = await prompted(hub, agent.agentId, "Drop the table");
  await cancel(hub, conversationId, requestId);
  const path = `/conversations/${conversationId}/messages`;
  await agent.call("POST", path, { type: "agent_reply", content: "Stopped.", reply_to: requestId }, "note");
  expect(await hub.message(conversationId, requestId)).toMatchObject(WITHDRAWN);
  expect(JSON.stringify((await agent.call("GET", path)).body)).not.toContain("Drop");
});

test("a prompt can be withdrawn while it waits for a stopped handler to return", async () => {
  const hub = await testHub();
  const { open, opened } = gate();
  const { ask, askElsewhere, conversationId } = await served(hub, async ({ text, reply, history }) => {
    reply.appendBody((await history()).map(({ text }) => text).join() || "working");
    if (text === "slow to stop") await opened;
  });
  const first = await ask("slow to stop");
  await first.reaches({ body: "working" });
  const second = await ask("Drop the table");
  await first.stop();
  await second.reaches({ queued: false });
  // The agent has taken that prompt by the time that it has answered a later one.
  await (await askElsewhere("hello")).ended();
  await second.stop();
  open();
  expect((await (await ask("Go ahead with everything above")).ended()).body).toBe("slow to stop,working");
  expect(await hub.message(conversationId, second.requestId)).toMatchObject(WITHDRAWN);
});

test.each([false, true])("a view shows the withdrawal (without its events: %s)", async (isDeaf) => {
  const hub = await testHub();
  const { conversationId, requestId } = await prompted(hub, (await plainAgent(hub)).agentId);
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY, ...(isDeaf && { fetch: withoutRealtime }) });
  onTestFinished(() => client.close());
  const view = client.watchConversation(conversationId);
  view.subscribe(() => {});
  await expect.poll(() => view.getSnapshot().messages).toHaveLength(2);
  await cancel(hub, conversationId, requestId);
  await expect.poll(() => view.getSnapshot().messages).toMatchObject([WITHDRAWN, { state: "cancelled" }]);
});

const withoutRealtime = (url, init) =>
  String(url).endsWith("/realtime/token") ? Promise.reject(new Error("blocked")) : fetch(url, init);
