import fc from "fast-check";
import { expect, test } from "vitest";
import { createClient, messageBlocks } from "waggle-harness/client";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { eventually } from "../support/process.js";
import { faultProxy } from "../support/proxy.js";
import { aborted, gate, served } from "./agent.js";

/** An agent whose first reply is running, and takes prompts with `onSteer`. Any other prompt is noted in `ran`. */
async function running(onSteer, { fault = undefined } = {}) {
  const hub = await testHub();
  const proxy = Object.assign(await faultProxy(hub.url), { fault });
  const finish = gate();
  const ran = [];
  const onPrompt = async (prompt) => {
    if (prompt.text !== "go") return void ran.push({ text: prompt.text, history: await prompt.history() });
    prompt.reply.appendBody("béfore ");
    if (onSteer) prompt.onSteer((steer) => onSteer(steer, prompt));
    await Promise.race([finish.opened, aborted(prompt.signal)]);
    prompt.reply.appendBody("after");
  };
  const agent = await served(hub, onPrompt, { hubUrl: proxy.url });
  const first = await agent.ask("go");
  await first.reaches({ body: "béfore ", ...(onSteer && { steers: [] }) });
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  const steer = (text, more = {}) => client.send(agent.conversationId, text, { steer: true, ...more });
  /** The prompts that have had a turn of their own, once all have ended. */
  async function turns() {
    finish.open();
    await (await agent.ask("last")).ended();
    return ran.map(({ text }) => text);
  }
  return { ...agent, hub, client, first, steer, ran, turns };
}

test("a prompt that is taken stands where it came in: in views, in the agent's history and in the export", async () => {
  const heard = [];
  const { client, conversationId, first, steer, turns, ran, hub } = await running(async ({ text, attachments }) => {
    heard.push([text, String(await attachments[0].read())]);
  });
  const followed = (async () => {
    const seen = [];
    for await (const update of client.watchConversation(conversationId).followReply(first.replyId)) {
      seen.push(update.text ?? update.steer?.text ?? update.type);
    }
    return seen.join("|");
  })();
  const file = await client.uploadAttachment(conversationId, new Blob(["notes"]), { name: "a.txt" });
  const options = { attachmentIds: [file.id], idempotencyKey: "once" };
  const sent = await steer("use tabs", options);
  await first.reaches({ steers: [{ id: sent.requestId, state: "taken" }] });
  await steer("use tabs", options);

  expect(await turns()).toEqual(["last"]);
  expect(heard).toEqual([["use tabs", "notes"]]);
  expect(await followed).toBe("béfore |use tabs|after|end");
  expect(ran[0].history.map(({ role, text }) => `${role}: ${text}`)).toEqual([
    "user: go",
    "agent: béfore ",
    "user: use tabs",
    "agent: after",
  ]);
  await hub.restart();
  expect(messageBlocks(await first.read()).map(({ type }) => type)).toEqual(["text", "steer", "text"]);
  expect(await hub.message(conversationId, sent.replyId)).toMatchObject({ state: "completed", stopReason: "steered" });
  const markdown = (await hub.call("GET", `/api/v1/conversations/${conversationId}/export?format=markdown`)).text;
  expect(markdown).toMatch(/béfore\n\n## .*during the reply\n\nuse tabs\n\n.*a\.txt.*\n\n## .*continued\n\nafter/);
  expect(markdown.match(/use tabs/g)).toHaveLength(1);

  await hub.api("POST", `/conversations/${conversationId}/clear`, {});
  expect((await hub.call("GET", `/api/v1/conversations/${conversationId}/export?format=json`)).text).not.toMatch(
    "tabs",
  );
});

test.each([
  ["answers false", () => false],
  ["throws", () => Promise.reject(new Error("not now"))],
  ["has not decided when the reply ends", () => new Promise(() => {})],
])("a prompt gets a turn of its own if the handler %s", async (_, decide) => {
  const offered = gate();
  const { steer, turns, first } = await running(() => {
    offered.open();
    return decide();
  });
  await steer("later");
  await offered.opened;
  expect(await turns()).toEqual(["later", "last"]);
  await first.reaches({ steers: [{ state: "declined" }] });
});

test("a reply that takes no prompts says so, and the prompt waits", async () => {
  const { steer, client, conversationId, turns, first } = await running(undefined);
  const { requestId } = await steer("later");
  await expect(client.steer(conversationId, requestId)).rejects.toMatchObject({ code: "not_steerable" });
  expect(await turns()).toEqual(["later", "last"]);
  expect(await first.read()).not.toHaveProperty("steers");
});

test("only its owner can send a queued prompt in, and cannot withdraw it while the agent decides", async () => {
  const decision = gate();
  const { ask, client, hub, agentId, conversationId, first, turns } = await running(() => decision.opened);
  const [, second] = [await ask("stays"), await ask("jumps")];
  const as = ({ token }) => createClient({ hubUrl: hub.url, token }).steer(conversationId, second.requestId);
  await expect(as(await client.createShare(conversationId))).rejects.toMatchObject({ code: "forbidden" });
  const stranger = await client.createToken({ userId: "other", agentIds: [agentId] });
  await expect(as(stranger)).rejects.toMatchObject({ code: "not_found" });
  await expect(client.steer(conversationId, first.requestId)).rejects.toMatchObject({ code: "not_steerable" });
  expect((await first.read()).steers).toEqual([]);

  await client.steer(conversationId, second.requestId);
  await first.reaches({ steers: [{ state: "claimed" }] });
  await expect(client.stop(conversationId, second.replyId)).rejects.toMatchObject({ code: "already_steered" });
  decision.open(true);
  expect(await turns()).toEqual(["stays", "last"]);
});

test("a prompt that is withdrawn before the agent claims it never reaches the agent", async () => {
  let isBlocked = true;
  const heard = [];
  const fault = ({ path }) => isBlocked && /\/steers\/./.test(path) && { status: 503, body: {} };
  const { steer, client, conversationId, first, turns } = await running(({ text }) => heard.push(text), { fault });
  await client.stop(conversationId, (await steer("oops")).replyId);
  isBlocked = false;
  await first.reaches({ steers: [{ state: "declined" }] });
  expect([heard, await turns()]).toEqual([[], ["last"]]);
});

test("a prompt that the agent was deciding on when its reply was ended for it does not run again", async () => {
  let claims = 0;
  const fault = ({ path }) => /\/steers\/./.test(path) && ++claims > 1 && { status: 503, body: {} };
  const { steer, first, agent, hub, conversationId } = await running(() => true, { fault });
  const { replyId } = await steer("acted on");
  await eventually(() => expect(claims).toBeGreaterThan(1));
  await agent.authority.stop();
  await first.reaches({ state: "failed", steers: [{ state: "taken", text: "acted on" }] });
  expect(await hub.message(conversationId, replyId)).toMatchObject({ stopReason: "steered" });
});

test("each prompt is heard exactly once, wherever the ends of replies fall", async () => {
  const hub = await testHub();
  const heard = [];
  const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const { conversationId, ask } = await served(hub, async ({ text, onSteer }) => {
    heard.push(text);
    onSteer(async ({ text }) => {
      const [, ms, takes] = JSON.parse(text);
      await wait(ms / 8);
      return takes && heard.push(text);
    });
    await wait(JSON.parse(text)[1]);
  });
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  const steps = fc.sample(fc.tuple(fc.nat(40), fc.boolean(), fc.nat(30)), { seed: 7, numRuns: 40 });
  const texts = steps.map((step, index) => JSON.stringify([index, ...step]));
  for (const text of texts) {
    await client.send(conversationId, text, { steer: true });
    await wait(JSON.parse(text)[3]);
  }
  await (await ask("[0,0]")).ended();
  expect(heard.toSorted()).toEqual([...texts, "[0,0]"].toSorted());
});

test("a fork has its own copy of the files of a prompt that was taken", async () => {
  const hub = await testHub();
  async function onPrompt({ onSteer, syncConversation }) {
    await syncConversation({ runtimeSessionId: "s" });
    await new Promise((resolve) => onSteer(resolve));
  }
  const { ask, conversationId } = await served(hub, onPrompt, { sessions: { fork: () => "copy" } });
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  const first = await ask("go");
  await first.reaches({ steers: [] });
  const file = await client.uploadAttachment(conversationId, new Blob(["notes"]));
  await client.send(conversationId, "see", { steer: true, attachmentIds: [file.id] });
  await first.ended();
  const fork = await client.forkConversation(conversationId);
  const [{ attachments }] = (await client.getMessage(fork.id, first.replyId)).steers;
  expect(await (await client.downloadAttachment(fork.id, attachments[0].id)).text()).toBe("notes");
});

test("a reply takes no prompt once its handler has returned, although its canvas is still being stored", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  const stored = gate();
  proxy.fault = ({ path }) => path.endsWith("/canvas/token") && stored.opened;
  const ran = [];
  function onPrompt({ text, onSteer, canvas }) {
    ran.push(text);
    onSteer(() => true);
    void canvas();
  }
  const { ask, conversationId } = await served(hub, onPrompt, { hubUrl: proxy.url });
  await (await ask("go")).reaches({ steers: [] });
  const acks = () => proxy.requests.filter(({ path }) => path.endsWith("/deliveries/ack")).length;
  const before = acks();
  await hub.api("POST", `/conversations/${conversationId}/messages`, { text: "late", steer: true });
  await expect.poll(acks).toBeGreaterThan(before);
  stored.open();
  await (await ask("last")).ended();
  expect(ran).toEqual(["go", "late", "last"]);
});
