import { expect, test } from "vitest";
import { addShape, readCanvas } from "waggle-harness";
import { takesSteering } from "waggle-harness/client";
import { aborted, gate } from "./agent.js";
import { pendingApproval, processesOfOneAgent } from "./processes.js";

const CALL = { type: "tool_use", id: "t1", name: "search", state: "completed" };
const QUESTION = { id: "deploy", title: "Deploy?", detail: "npm run deploy" };

const holding = ({ reply, signal }) => {
  reply.appendBody("begun");
  return aborted(signal);
};

test("a new process goes on where the store ends, and the old one can write nothing more", async () => {
  const { start, ask } = await processesOfOneAgent();
  const [zombie, refused] = [gate(), gate()];
  const old = await start({
    async onPrompt({ reply }) {
      reply.appendBody("蜂 one");
      reply.addPart(CALL);
      reply.appendBody(" two");
      reply.appendBody(await zombie.opened);
      await reply.flush().catch(refused.open);
    },
  });
  const prompt = await ask("count");
  const behind = await ask("behind");
  await prompt.reaches({ body: "蜂 one two" });
  old.cutOff();

  const calls = [];
  const end = gate();
  await start({
    onPrompt: ({ text }) => calls.push(text),
    async onResume({ text, stored, reply }) {
      calls.push({ text, stored });
      reply.appendBody(" three");
      reply.replacePart(0, { ...CALL, title: "Searched" });
      await end.opened;
    },
  });
  await prompt.reaches({ state: "streaming", away: false, body: "蜂 one two three" });
  zombie.open(" stale");
  old.reconnect();
  await refused.opened;
  end.open();
  await behind.ended();
  const parts = [{ ...CALL, title: "Searched" }];
  expect(await prompt.read()).toMatchObject({ state: "completed", body: "蜂 one two three", parts, partOffsets: [7] });
  const stored = { body: "蜂 one two", parts: [CALL], partOffsets: [7], approvals: [] };
  expect(calls).toEqual([{ text: "count", stored }, "behind"]);
});

test.each(["before", "after"])("an approval that is answered %s the resume counts, and is shown once", async (when) => {
  const { start, ask, answer, passLease } = await processesOfOneAgent();
  const old = await start({ onPrompt: ({ requestApproval }) => requestApproval(QUESTION) });
  const prompt = await ask("ship");
  const approval = await pendingApproval(prompt);
  old.cutOff();
  await passLease();
  await prompt.reaches({ away: true });
  if (when === "before") await answer(prompt, approval, "allow");
  await start({
    async onResume({ stored, reply, requestApproval }) {
      reply.appendBody(stored.approvals[0].state);
      reply.appendBody(` ${(await requestApproval(QUESTION)).allowed}`);
    },
  });
  if (when === "after") await prompt.reaches({ body: "pending" }).then(() => answer(prompt, approval, "allow"));
  expect(await prompt.ended()).toMatchObject({
    state: "completed",
    body: when === "before" ? "answered true" : "pending true",
    approvals: [{ id: "deploy", optionId: "allow" }],
  });
});

test("an answer does not count for another request under its id, and a new request closes the old ones", async () => {
  const { start, ask } = await processesOfOneAgent();
  await start({ onPrompt: ({ requestApproval }) => requestApproval(QUESTION) });
  const prompt = await ask("ship");
  await pendingApproval(prompt);
  await start({
    async onResume({ reply, requestApproval }) {
      await requestApproval({ ...QUESTION, detail: "rm -r ." }).catch(({ code }) => reply.appendBody(code));
      await requestApproval({ title: "Go on?" });
    },
  });
  await prompt.reaches({
    body: "idempotency_conflict",
    approvals: [
      { detail: "npm run deploy", state: "cancelled" },
      { title: "Go on?", state: "pending" },
    ],
  });
});

test("a reply that outlasts its grace waits for the next process, without its handler's last words", async () => {
  const { start, ask, answer } = await processesOfOneAgent();
  const work = async ({ reply, requestApproval }) => reply.appendBody(`${(await requestApproval(QUESTION)).allowed}`);
  const options = { onPrompt: work, onResume: work };
  const old = await start(options);
  const prompt = await ask("ship");
  const approval = await pendingApproval(prompt);
  await old.agent.stop({ graceMs: 0 });
  expect(await prompt.read()).toMatchObject({ state: "streaming", away: true, body: "", approvals: [approval] });
  await start(options);
  await answer(prompt, approval, "allow");
  expect(await prompt.ended()).toMatchObject({ state: "completed", body: "true" });
  expect(old.errors).toEqual([]);
});

test("a process that stops keeps a reply that only waits for as long as another works", async () => {
  const { hub, start, ask, answer } = await processesOfOneAgent();
  const [begun, done] = [gate(), gate()];
  async function onPrompt({ reply, requestApproval }) {
    for (const id of ["first", "second"])
      reply.appendBody(`${(await requestApproval({ id, title: id, onlyWaits: true })).allowed}`);
  }
  const old = await start({ onPrompt, onResume: onPrompt });
  const other = await hub.api("POST", `/agents/${old.agent.agentId}/conversations`, {});
  void old.agent.startReply(other.id, () => begun.open() ?? done.opened);
  const prompt = await ask("ship");
  const [approval] = await Promise.all([pendingApproval(prompt), begun.opened]);
  const stopping = old.agent.stop({ graceMs: 3_600_000 });
  await answer(prompt, approval, "allow");
  await prompt.reaches({ body: "true", approvals: [{ state: "answered" }, { state: "pending" }] });
  done.open();
  await stopping;
  expect(await prompt.read()).toMatchObject({ state: "streaming", away: true, body: "true" });
});

test("a reply that only waits leaves its slot to others, and goes on when it has one again", async () => {
  const { start, ask, askElsewhere, answer } = await processesOfOneAgent();
  const [log, done] = [[], gate()];
  async function onPrompt({ text, reply, requestApproval }) {
    reply.appendBody(text);
    await (text === "waits" ? requestApproval({ ...QUESTION, onlyWaits: true }) : done.opened);
    log.push(text);
  }
  const { proxy } = await start({ onPrompt, concurrency: 1 });
  const acks = () => proxy.requests.filter(({ path }) => path.endsWith("/ack")).length;
  const waiting = await ask("waits");
  const approval = await pendingApproval(waiting);
  await (await askElsewhere("works")).reaches({ body: "works" });
  const next = await askElsewhere("next");
  const before = acks();
  await answer(waiting, approval, "allow");
  await expect.poll(acks).toBeGreaterThan(before);
  await waiting.reaches({ state: "streaming", approvals: [{ state: "answered" }] });
  done.open();
  await Promise.all([waiting.ended(), next.ended()]);
  expect(log).toEqual(["works", "waits", "next"]);
});

test.each([
  ["is stopped", ({ prompt }) => prompt.stop()],
  ["withdraws its request", ({ withdrawal }) => withdrawal.abort()],
  ["returns without its answer", ({ early }) => early.open()],
])("a reply that only waits and %s closes its request without a slot, and loses none", async (_, end) => {
  const { start, ask, askElsewhere } = await processesOfOneAgent();
  const [log, early, done, withdrawal] = [[], gate(), gate(), new AbortController()];
  async function onPrompt({ text, reply, requestApproval }) {
    if (text === "waits") {
      return Promise.race([requestApproval({ ...QUESTION, onlyWaits: true, signal: withdrawal.signal }), early.opened]);
    }
    log.push(`${text} begins`);
    reply.appendBody(text);
    await done.opened;
    await reply.flush();
    log.push(`${text} ends`);
  }
  const { agent, errors } = await start({ onPrompt, concurrency: 1 });
  const prompt = await ask("waits");
  await pendingApproval(prompt);
  await (await askElsewhere("a")).reaches({ body: "a" });
  await end({ prompt, withdrawal, early });
  await prompt.reaches({ approvals: [{ state: "cancelled" }] });
  const later = [await askElsewhere("b"), await askElsewhere("c")];
  done.open();
  await Promise.all([prompt, ...later].map((sent) => sent.ended()));
  expect(log).toEqual(["a", "b", "c"].flatMap((text) => [`${text} begins`, `${text} ends`]));
  await agent.stop({ graceMs: 3_600_000 });
  expect(errors).toEqual([]);
});

test("a reply is resumed three times, and then fails", async () => {
  const { start, ask } = await processesOfOneAgent();
  const options = { onPrompt: holding, onResume: holding };
  await start(options);
  const prompt = await ask("crash");
  for (const times of [1, 2, 3, 4]) {
    await prompt.reaches({ state: "streaming", body: "begun".repeat(times) });
    await start(options);
  }
  expect(await prompt.read()).toMatchObject({ state: "failed", stopReason: "agent_lost", body: "begun".repeat(4) });
});

test.each([
  ["Stop", ({ prompt }) => prompt.stop(), "user_stop"],
  ["a process that cannot resume", ({ start }) => start(), "agent_lost"],
  ["awaySeconds", ({ passTime }) => passTime(61_000), "agent_lost"],
])("%s ends a reply that waits to be resumed, and the next prompt runs", async (_, act, stopReason) => {
  const stage = await processesOfOneAgent();
  const resumed = [];
  const options = { onPrompt: holding, onResume: ({ text }) => resumed.push(text), awaySeconds: 60 };
  const old = await stage.start(options);
  const prompt = await stage.ask("first");
  await prompt.reaches({ body: "begun" });
  await old.agent.stop({ graceMs: 0 });
  await act({ ...stage, prompt });
  expect(await prompt.ended()).toMatchObject({ stopReason, away: false, body: "begun" });
  await stage.start(options);
  await (await stage.ask("next")).reaches({ body: "begun" });
  expect(resumed).toEqual([]);
});

test("a reply that was cleared while it waited is not resumed", async () => {
  const { start, ask, clear } = await processesOfOneAgent();
  const log = [];
  const old = await start({ onPrompt: holding, onResume: holding });
  await (await ask("first")).reaches({ body: "begun" });
  await old.agent.stop({ graceMs: 0 });
  await clear();
  await start({
    onPrompt: () => log.push("prompt"),
    onResume: () => log.push("resume"),
    onClear: () => log.push("clear"),
  });
  await (await ask("next")).ended();
  expect(log).toEqual(["clear", "prompt"]);
});

test("a replica resumes the reply of one that is away, which aborts it on its return and serves on", async () => {
  const { start, ask, passLease } = await processesOfOneAgent();
  const ended = gate();
  const onResume = ({ reply }) => reply.appendBody(", resumed");
  const a = await start({ replicas: true, onResume, onPrompt: (prompt) => holding(prompt).then(ended.open) });
  const prompt = await ask("first");
  await prompt.reaches({ body: "begun" });
  const b = await start({ replicas: true, onResume });
  a.cutOff();
  await passLease();
  expect(await prompt.ended()).toMatchObject({ state: "completed", body: "begun, resumed" });

  a.reconnect();
  await ended.opened;
  await b.agent.stop();
  await (await ask("next")).reaches({ body: "begun" });
});

test("a resumed reply knows the prompts that it has taken or claimed, and is offered those that it has not", async () => {
  const { hub, start, ask, conversationId, passLease } = await processesOfOneAgent();
  const steer = (text) => hub.api("POST", `/conversations/${conversationId}/messages`, { text, steer: true });
  const old = await start({
    onResume() {},
    onPrompt({ onSteer, signal }) {
      onSteer(({ text }) => (text === "claimed" ? new Promise(() => {}) : true));
      return aborted(signal);
    },
  });
  const prompt = await ask("work");
  await prompt.reaches({ steers: [] });
  const sent = [await steer("taken"), await steer("claimed")];
  await prompt.reaches({ steers: [{ state: "taken" }, { state: "claimed" }] });
  old.cutOff();
  await passLease();
  sent.push(await steer("while away"));

  const end = gate();
  await start({
    async onResume({ stored, reply, onSteer }) {
      reply.appendBody(`${stored.steers?.map(({ text }) => text)}`);
      onSteer(({ text }) => reply.appendBody(`; ${text}`));
      await end.opened;
    },
  });
  await prompt.reaches({ body: "taken,claimed; while away", steers: sent.map(() => ({ state: "taken" })) });
  end.open();
  for (const { replyId } of sent) {
    await expect.poll(() => hub.message(conversationId, replyId)).toMatchObject({ stopReason: "steered" });
  }
});

test("a resumed reply takes no prompts unless its new handler does", async () => {
  const { hub, start, ask, conversationId } = await processesOfOneAgent();
  const old = await start({ onPrompt: ({ onSteer, signal }) => onSteer(() => true) ?? aborted(signal) });
  const prompt = await ask("work");
  expect(takesSteering(await prompt.reaches({ steers: [] }))).toBe(true);
  old.cutOff();
  await start({ onResume: holding });
  expect(takesSteering(await prompt.reaches({ body: "begun" }))).toBe(false);
  const { requestId } = await ask("later");
  const steer = `/conversations/${conversationId}/messages/${requestId}/steer`;
  await expect(hub.api("POST", steer, {})).rejects.toThrow("not_steerable");
});

test("a replica that confirms a prompt after another has started and left it resumes it", async () => {
  const { start, ask, passTime } = await processesOfOneAgent({ leaseSeconds: 60_000 });
  const calls = [];
  const replica = (name) => ({
    replicas: true,
    onPrompt: (prompt) => calls.push(`${name} starts`) && holding(prompt),
    onResume: () => calls.push(`${name} resumes`),
  });
  const slow = await start(replica("slow"));
  slow.proxy.fault = ({ path }) => path.endsWith("/ack") && "drop-request";
  const prompt = await ask("once");
  await expect.poll(() => slow.proxy.requests.some(({ path }) => path.endsWith("/ack"))).toBe(true);
  slow.cutOff();
  const quick = await start(replica("quick"));
  await expect.poll(() => passTime(1000) ?? calls).toHaveLength(1);
  await prompt.reaches({ body: "begun" });

  const offered = gate();
  const edit = (text) => (text.includes('"resumes"') && offered.open()) || text;
  await quick.agent.stop({ graceMs: 0 });
  slow.proxy.fault = ({ path }) => (path.endsWith("/ack") ? "drop-request" : path.endsWith("/read") && { edit });
  await offered.opened;
  slow.proxy.fault = undefined;
  await expect.poll(() => calls).toHaveLength(2);
  expect(calls).toEqual(["quick starts", "slow resumes"]);
});

test("the canvas edits that a replica could not send are dropped when another resumes its reply", async () => {
  const { hub, start, ask, conversationId, passLease } = await processesOfOneAgent();
  const [opened, cut, drawn, done] = [gate(), gate(), gate(), gate()];
  async function draw({ canvas, stored }) {
    const { doc, flush } = await canvas();
    opened.open();
    await cut.opened;
    addShape(doc, { text: stored ? "resumed" : "stale" });
    drawn.open();
    await flush().finally(() => stored || done.open());
  }
  const options = { replicas: true, onPrompt: draw, onResume: draw };
  const old = await start(options);
  const throughProxy = (text) => text.replace(new URL(hub.url).host, new URL(old.proxy.url).host);
  old.proxy.fault = ({ path }) => path.endsWith("/canvas/token") && { edit: throughProxy };
  const prompt = await ask("draw");
  await opened.opened;
  old.cutOff();
  cut.open();
  await drawn.opened;
  const other = await start(options);
  await passLease();
  await prompt.reaches({ state: "completed" });

  old.reconnect();
  await done.opened;
  const { doc } = await other.agent.openCanvas(conversationId);
  expect(readCanvas(doc).shapes.map(({ text }) => text)).toEqual(["resumed"]);
});
