import { expect, onTestFinished, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { openPage } from "../adapters/model.js";
import { clientOf } from "../adapters/stage.js";
import { ADMIN_KEY } from "../support/hub.js";
import { aborted, gate } from "./agent.js";
import { pendingApproval, processesOfOneAgent } from "./processes.js";

/** An agent that has written "before", and has then been cut off for longer than its lease. */
async function awayAgent(goOn, options) {
  const stage = await processesOfOneAgent({ limits: { replyBytes: 1000 } });
  const onPrompt = (prompt) => {
    prompt.reply.appendBody(prompt.text);
    return prompt.text === "before" ? goOn(prompt) : undefined;
  };
  const process = await stage.start({ onPrompt, ...options });
  const prompt = await stage.ask("before");
  await prompt.reaches({ body: "before", away: false });
  process.cutOff();
  await stage.passLease();
  await prompt.reaches({ state: "streaming", away: true });
  return { ...stage, process, prompt };
}

test("a reply is away while its agent is, also across a restart of the hub, and gets what was written meanwhile", async () => {
  const [meanwhile, end] = [gate(), gate()];
  const { hub, process, prompt, ask, isOnline, conversationId } = await awayAgent(async ({ reply }) => {
    reply.appendBody(await meanwhile.opened);
    reply.addPart({ type: "thinking", text: "held" });
    await end.opened;
  });
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  onTestFinished(() => client.close());
  const view = client.watchConversation(conversationId);
  view.subscribe(() => {});
  meanwhile.open(", meanwhile");
  const next = await ask("next");
  await hub.restart();
  await expect.poll(() => view.getSnapshot().messages[1]).toMatchObject({ away: true, body: "before" });
  expect(await isOnline()).toBe(false);

  process.reconnect();
  const whole = { away: false, body: "before, meanwhile", parts: [{ type: "thinking", text: "held" }] };
  await expect.poll(() => view.getSnapshot().messages[1]).toMatchObject({ ...whole, state: "streaming" });
  expect(await isOnline()).toBe(true);
  end.open();
  expect(await prompt.ended()).toMatchObject({ ...whole, state: "completed" });
  await next.reaches({ state: "completed", body: "next" });
});

test.each(["returns", "is stopped"])("followReply and useChat say that a reply is away until it %s", async (how) => {
  const end = gate();
  const { hub, process, prompt, conversationId } = await awayAgent(() => end.opened);
  const updates = clientOf(hub.url).followReply(conversationId, prompt.replyId);
  const next = async () => (await updates.next()).value;
  expect([await next(), await next()]).toEqual([
    { type: "text", text: "before" },
    { type: "away", away: true },
  ]);
  const { chat } = await openPage(hub.url, conversationId);
  const following = chat.resumeStream();
  await expect.poll(() => chat.lastMessage.metadata).toEqual({ state: "streaming", away: true });

  if (how === "returns") {
    process.reconnect();
    expect(await next()).toEqual({ type: "away", away: false });
    await expect.poll(() => chat.lastMessage.metadata).toEqual({ state: "streaming", away: false });
  } else await prompt.stop();
  end.open();
  expect(await next()).toMatchObject({ type: "end" });
  await following;
  expect(chat.lastMessage).toMatchObject({ metadata: { away: false }, parts: [{ text: "before" }] });
});

test("an approval that is answered while the agent is away reaches it when it is back", async () => {
  const { start, ask, passLease, answer } = await processesOfOneAgent();
  const process = await start({
    onPrompt: async ({ reply, requestApproval }) =>
      reply.appendBody(`${(await requestApproval({ title: "Go?" })).allowed}`),
  });
  const prompt = await ask("go");
  const approval = await pendingApproval(prompt);
  process.cutOff();
  await passLease();
  await prompt.reaches({ away: true, approvals: [{ state: "pending" }] });
  await answer(prompt, approval, "allow");
  process.reconnect();
  expect(await prompt.ended()).toMatchObject({ state: "completed", body: "true" });
});

test.each(["Stop", "a clear"])("%s takes effect at once, and the returning agent writes nothing more", async (what) => {
  const [late, ended] = [gate(), gate()];
  const cleared = [];
  const goOn = async ({ reply, signal }) => {
    reply.appendBody(await late.opened);
    await aborted(signal);
    ended.open();
  };
  const { hub, process, prompt, ask, clear, conversationId } = await awayAgent(goOn, {
    onClear: () => cleared.push(1),
  });
  await (what === "Stop" ? prompt.stop() : clear());
  const stored = async () => (await hub.api("GET", `/conversations/${conversationId}/messages`)).messages;
  const stopped = { state: "cancelled", stopReason: "user_stop", away: false, body: "before" };
  const left = what === "Stop" ? [{ role: "user" }, stopped] : [];
  expect(await stored()).toMatchObject(left);

  late.open(", too late");
  process.reconnect();
  await ended.opened;
  await (await ask("next")).ended();
  expect(await stored()).toMatchObject([...left, { role: "user" }, { state: "completed", body: "next" }]);
  expect(cleared).toHaveLength(what === "Stop" ? 0 : 1);
});

test("after awaySeconds the reply fails, and the agent that returns later aborts its handler and goes on", async () => {
  const ended = gate();
  const goOn = ({ signal }) => aborted(signal).then(ended.open);
  const { process, prompt, ask, passTime } = await awayAgent(goOn, { awaySeconds: 60 });
  passTime(61_000);
  expect(await prompt.ended()).toMatchObject({
    state: "failed",
    stopReason: "agent_lost",
    away: false,
    body: "before",
  });
  process.reconnect();
  await ended.opened;
  await (await ask("again")).reaches({ state: "completed", body: "again" });
});

test("an away reply fails as soon as a process that cannot resume it takes over", async () => {
  const { process, prompt, start } = await awayAgent(({ signal }) => aborted(signal));
  await start();
  expect(await prompt.read()).toMatchObject({ state: "failed", stopReason: "agent_lost", body: "before" });
  process.reconnect();
  expect(await process.agent.closed).toMatchObject({ code: "lease_fenced" });
});

test("a handler that writes more than can be held is aborted, and its reply fails", async () => {
  const [flood, ended] = [gate(), gate()];
  const { process, prompt } = await awayAgent(async ({ reply, signal }) => {
    const chunk = await flood.opened;
    for (let count = 0; count < 1000 && !signal.aborted; count++) reply.appendBody(chunk);
    ended.open(signal.reason);
  });
  flood.open("x".repeat(1024 * 1024));
  expect(await ended.opened).toMatchObject({ code: "reply_too_large" });
  process.reconnect();
  expect(await prompt.ended()).toMatchObject({ state: "failed", stopReason: "too_large", body: "before" });
});
