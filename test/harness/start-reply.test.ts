import { expect, test, vi } from "vitest";
import { testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { aborted, gate, served } from "./agent.js";

/** An agent that echoes, and that holds the reply to `wait` open until `release`. */
async function setUp() {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  const { open: release, opened } = gate();
  const onPrompt = async ({ text, reply, signal }) => {
    reply.appendBody(text.toUpperCase());
    if (text === "wait") await Promise.race([opened, aborted(signal)]);
  };
  const own = await served(hub, onPrompt, { hubUrl: proxy.url });
  const path = `/conversations/${own.conversationId}`;
  const messages = async () => (await hub.api("GET", `${path}/messages`)).messages;
  async function reaches(index, expected) {
    await expect.poll(async () => (await messages())[index]).toMatchObject(expected);
    return (await messages())[index];
  }
  const start = (handler) => own.agent.startReply(own.conversationId, handler);
  return { ...own, hub, proxy, path, release, messages, reaches, start };
}

test("an agent speaks first, once, although the answer to its request is lost", async () => {
  const { start, messages, proxy, errors } = await setUp();
  let puts = 0;
  proxy.fault = ({ method }) => method === "PUT" && ++puts === 1 && "drop-answer";
  await start(({ reply }) => reply.appendBody("Good morning"));
  const stored = await messages();
  expect(stored).toMatchObject([{ role: "agent", type: "agent_reply", state: "completed", body: "Good morning" }]);
  expect([stored[0].replyTo, errors]).toEqual([undefined, []]);
});

test("it takes its place among the prompts, and sees the history before it", async () => {
  const { start, ask, release, reaches, messages } = await setUp();
  await ask("wait");
  const starting = start(async ({ reply, history }) =>
    reply.appendBody((await history()).map(({ text }) => text).join()),
  );
  await reaches(2, { queued: true });
  const later = await ask("later");
  release();
  await Promise.all([starting, later.ended()]);
  expect((await messages()).map(({ body }) => body)).toEqual(["wait", "WAIT", "wait,WAIT", "later", "LATER"]);
});

test("it asks for approval, holds back the next prompt, and obeys Stop", async () => {
  const { hub, path, start, ask, reaches } = await setUp();
  const starting = start(async ({ reply, signal, requestApproval }) => {
    reply.appendBody(String((await requestApproval({ title: "Write the file?" })).allowed));
    await aborted(signal);
  });
  const { id, approvals } = await reaches(0, { approvals: [{ state: "pending" }] });
  const next = await ask("next");
  await hub.api("POST", `${path}/messages/${id}/approvals/${approvals[0].id}`, { optionId: "allow" });
  await reaches(0, { body: "true" });
  expect((await next.read()).queued).toBe(true);
  await hub.api("POST", `${path}/messages/${id}/cancel`, {});
  await starting;
  await reaches(0, { state: "cancelled", stopReason: "user_stop" });
  await next.reaches({ state: "completed" });
});

test.each([
  ["Stop", ({ hub, path }, id) => hub.api("POST", `${path}/messages/${id}/cancel`, {})],
  ["a clear", ({ clear }) => clear()],
  ["a delete", ({ hub, path }) => hub.api("DELETE", path)],
  ["the agent's end", ({ agent, reaches }) => agent.stop({ graceMs: 0 }).then(() => reaches(2, { state: "failed" }))],
])("%s ends one that is still waiting, and its handler never runs", async (_what, end) => {
  const stage = await setUp();
  await (await stage.ask("wait")).reaches({ body: "WAIT" });
  const handler = vi.fn();
  const starting = stage.start(handler);
  await expect.poll(() => stage.proxy.requests.some(({ method }) => method === "PUT")).toBe(true);
  await end(stage, (await stage.reaches(2, { queued: true })).id);
  await starting;
  expect(handler).not.toHaveBeenCalled();
});

test("Stop ends one that waits for a stopped handler to return", async () => {
  const { hub, path, start, reaches, messages } = await setUp();
  const { open, opened } = gate();
  const stop = ({ id }) => hub.api("POST", `${path}/messages/${id}/cancel`, {});
  const first = start(({ reply }) => {
    reply.appendBody("slow to stop");
    return opened;
  });
  await stop(await reaches(0, { body: "slow to stop" }));
  const handler = vi.fn();
  const second = start(handler);
  await stop(await reaches(1, { queued: false }));
  await second;
  open();
  await first;
  expect(await messages()).toMatchObject([{ state: "cancelled" }, { state: "cancelled" }]);
  expect(handler).not.toHaveBeenCalled();
});

test("it is refused for another agent's conversation, without a handler, and after stop", async () => {
  const { hub, agent, start } = await setUp();
  const other = await served(hub, () => {});
  await expect(agent.startReply(other.conversationId, () => {})).rejects.toMatchObject({ code: "not_found" });
  await expect(start(undefined)).rejects.toThrow(/handler/);
  await agent.stop();
  await expect(start(() => {})).rejects.toThrow(/has stopped/);
});
