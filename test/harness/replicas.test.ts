import { expect, test } from "vitest";
import { holdLease } from "waggle-harness";
import { aborted, gate } from "./agent.js";
import { pendingApproval, processesOfOneAgent } from "./processes.js";

/** Signs its reply, and then does what the prompt says. */
const worker = (name, options) => ({
  async onPrompt({ text, reply, signal, requestApproval, canvas }) {
    reply.appendBody(name);
    if (text === "hold") await aborted(signal);
    if (text !== "ask") return;
    const { allowed } = await requestApproval({ title: "Draw?" });
    (await canvas()).doc.getArray("marks").push([name]);
    reply.appendBody(` ${allowed}`);
  },
  ...options,
});

const replica = (name, options) => worker(name, { replicas: true, ...options });
const writerOf = async (prompt) => (await prompt.reaches({ body: expect.stringMatching(/./) })).body;

test("a draining process keeps its reply, approval and canvas, while its successor takes new prompts", async () => {
  const { start, ask, askElsewhere, answer } = await processesOfOneAgent();
  const old = await start(worker("old"));
  const running = await ask("ask");
  const approval = await pendingApproval(running);
  const behind = await ask("next");
  const { stopped } = await old.drain({ graceMs: 600_000 });
  const early = await askElsewhere("before the successor");

  await start(worker("new"));
  for (const prompt of [early, await askElsewhere("after")]) await prompt.reaches({ state: "completed", body: "new" });
  expect(await behind.read()).toMatchObject({ queued: true });
  await answer(running, approval, "allow");
  expect(await running.ended()).toMatchObject({ state: "completed", body: "old true" });
  await behind.reaches({ state: "completed", body: "new" });
  await stopped;
  expect([await old.agent.closed, old.errors]).toEqual([undefined, []]);
});

test.each([
  ["returns within its grace finishes its reply", 0, "completed"],
  ["stays away loses its reply when its grace has passed", 70_000, "failed"],
])("a draining process that is cut off and %s", async (_, awayMs, state) => {
  const { start, ask, answer, passLease, passTime } = await processesOfOneAgent();
  const old = await start(worker("old"));
  const prompt = await ask("ask");
  const approval = await pendingApproval(prompt);
  await old.drain({ graceMs: 60_000 });
  await start(worker("new"));
  old.cutOff();
  await passLease();
  await prompt.reaches({ away: true });
  await answer(prompt, approval, "allow");
  if (awayMs) passTime(awayMs);
  else old.reconnect();
  expect((await prompt.ended()).state).toBe(state);
});

test("a draining process still writes the replies that it had asked for", async () => {
  const { hub, start, ask, conversationId } = await processesOfOneAgent();
  const old = await start(worker("old"));
  const running = await ask("hold");
  await writerOf(running);
  const speaking = old.agent.startReply(conversationId, ({ reply }) => reply.appendBody("unprompted"));
  const stored = async () => (await hub.api("GET", `/conversations/${conversationId}/messages`)).messages;
  await expect.poll(stored).toHaveLength(3);
  const { stopped } = await old.drain({ graceMs: 600_000 });
  await start(worker("new"));
  await running.stop();
  await Promise.all([speaking, stopped]);
  expect((await stored())[2]).toMatchObject({ state: "completed", body: "unprompted" });
});

test("replicas share new conversations, and each conversation stays with its replica", async () => {
  const { hub, start, ask, agentId } = await processesOfOneAgent();
  for (const name of ["a", "b", "c"]) await start(replica(name));
  const conversations = await Promise.all(Array.from({ length: 6 }, () => hub.newConversation(agentId)));
  const first = await Promise.all(conversations.map((id) => ask("hold", id)));
  const writers = await Promise.all(first.map(writerOf));
  expect(writers.toSorted().join("")).toBe("aabbcc");

  for (const [at, id] of [...conversations.entries()].reverse()) {
    const next = await ask("next", id);
    expect(await next.read()).toMatchObject({ queued: true });
    await first[at].stop();
    expect(await first[at].ended()).toMatchObject({ state: "cancelled", stopReason: "user_stop" });
    expect(await writerOf(next)).toBe(writers[at]);
  }
});

test("a prompt goes to another replica if its own is full, or does not come for it", async () => {
  const { start, ask, askElsewhere, passTime } = await processesOfOneAgent();
  await start(replica("a", { concurrency: 1 }));
  await (await ask("first")).ended();
  const filling = await askElsewhere("hold");
  await writerOf(filling);
  const b = await start(replica("b"));
  expect(await (await ask("second")).ended()).toMatchObject({ body: "b" });

  await filling.stop();
  b.cutOff();
  const third = await ask("third");
  const clock = setInterval(() => passTime(50), 50);
  expect(await third.ended().finally(() => clearInterval(clock))).toMatchObject({ state: "completed", body: "a" });
});

test("an answer reaches the replica that asked, and a clear reaches all before the next prompt starts", async () => {
  const { start, ask, answer, clear } = await processesOfOneAgent();
  const log = [];
  const slowClear = gate();
  await start(replica("a", { onClear: () => log.push("a") }));
  const prompt = await ask("ask");
  const approval = await pendingApproval(prompt);
  await start(replica("b", { onClear: () => log.push("b") && slowClear.opened }));
  await answer(prompt, approval, "allow");
  expect(await prompt.ended()).toMatchObject({ body: "a true" });

  await clear();
  const next = await ask("next");
  await expect.poll(() => log.toSorted()).toEqual(["a", "b"]);
  expect(await next.read()).toMatchObject({ queued: true });
  slowClear.open();
  await next.reaches({ state: "completed" });
  expect(log).toHaveLength(2);
});

test("a prompt that one replica has read, and confirms too late, starts only in the other", async () => {
  const { start, ask, passLease } = await processesOfOneAgent();
  const started = [];
  const release = gate();
  const logging = (name) => replica(name, { onPrompt: () => started.push(name) && release.opened });
  const a = await start(logging("a"));
  a.proxy.fault = ({ path }) => path.endsWith("/ack") && "drop-request";
  const prompt = await ask("once");
  await expect.poll(() => a.proxy.requests.some(({ path }) => path.endsWith("/ack"))).toBe(true);
  a.cutOff();
  await start(logging("b"));
  await passLease();
  await expect.poll(() => started).toEqual(["b"]);

  a.reconnect();
  const answers = [];
  a.proxy.fault = ({ path }) => path.endsWith("/ack") && { edit: (text) => answers.push(text) && text };
  await expect.poll(() => answers).toHaveLength(1);
  await a.agent.stop();
  release.open();
  expect([(await prompt.ended()).state, started]).toEqual(["completed", ["b"]]);
});

test("a replica that cannot resume leaves an away one its replies", async () => {
  const { start, ask, askElsewhere, passLease, answer } = await processesOfOneAgent();
  const a = await start(replica("a"));
  const prompt = await ask("ask");
  const approval = await pendingApproval(prompt);
  a.cutOff();
  await passLease();
  await prompt.reaches({ away: true });
  await start(replica("b"));
  await (await askElsewhere("other")).reaches({ state: "completed", body: "b" });
  a.reconnect();
  await answer(prompt, approval, "deny");
  expect(await prompt.ended()).toMatchObject({ state: "completed", body: "a false" });
});

test.each([
  ["one without the option replaces all replicas", [true, true], false],
  ["a replica replaces one without the option", [false], true],
])("%s, which stop and say why", async (_, older, replicas) => {
  const { start, ask } = await processesOfOneAgent();
  const replaced = [];
  for (const replicas of older) replaced.push(await start(worker("old", { replicas })));
  await start(worker("new", { replicas }));
  for (const { agent } of replaced) {
    expect(await agent.closed).toMatchObject({
      code: "lease_fenced",
      message: expect.stringContaining("replicas: true"),
    });
  }
  await (await ask("hello")).reaches({ state: "completed", body: "new" });
});

test("a harness that does not confirm its prompts cannot be a replica", async () => {
  const { hub, agentId, keys } = await processesOfOneAgent();
  const holding = holdLease({
    hubUrl: hub.url,
    agentId,
    keys,
    methods: ["session/prompt"],
    capabilities: ["replicas"],
  });
  await expect(holding).rejects.toThrow(/need ack-before-start/);
});
