import { expect, test } from "vitest";
import { holdLease } from "waggle-harness";
import { testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { gate, served } from "./agent.js";

/** An agent that has been prompted, writes a little, and asks. */
async function asking(request = {}, { plain = false, fault = undefined } = {}) {
  const hub = await testHub();
  const proxy = Object.assign(await faultProxy(hub.url, { plain }), { fault });
  const result = gate();
  const seen = gate();
  const onPrompt = async ({ text, reply, requestApproval }) => {
    if (text === "next") return;
    reply.appendBody("before");
    result.open(await requestApproval({ title: "Run it?", ...request }));
    await seen.opened;
  };
  const agent = await served(hub, onPrompt, { hubUrl: proxy.url });
  const prompt = await agent.ask("go");
  const answer = async (optionId) => {
    const { approvals } = await prompt.reaches({ approvals: [{}] });
    return (await hub.call("POST", `/api/v1${prompt.path}/approvals/${approvals[0].id}`, { body: { optionId } }))
      .status;
  };
  return { ...agent, hub, proxy, prompt, answer, result: result.opened, finish: seen.open };
}

test.each([
  ["allow", true],
  ["deny", false],
])("the default option %s gives allowed: %s, and the question stands after the text", async (id, allowed) => {
  const { prompt, answer, result, finish } = await asking({ detail: "rm -r build", toolUseId: "t1" });
  await prompt.reaches({
    approvals: [{ state: "pending", title: "Run it?", detail: "rm -r build", toolUseId: "t1", bodyOffset: 6 }],
  });
  await answer(id);
  expect(await result).toMatchObject({ allowed, option: { id } });
  finish();
});

test("the kind of an option decides, and a question whose answer was lost is asked once", async () => {
  const options = [{ id: "deny", label: "Always", kind: "allow_always" }];
  let puts = 0;
  const { prompt, answer, result, finish } = await asking(
    { options },
    { fault: ({ method }) => method === "PUT" && ++puts === 1 && "drop-answer" },
  );
  await answer("deny");
  expect(await result).toEqual({ allowed: true, option: options[0] });
  finish();
  expect((await prompt.ended()).approvals).toHaveLength(1);
});

test("Stop means not allowed, a late answer does nothing, and the next prompt runs", async () => {
  const { prompt, answer, result, ask, finish } = await asking();
  await prompt.reaches({ approvals: [{ state: "pending" }] });
  await prompt.stop();
  expect(await answer("allow")).toBe(409);
  expect(await result).toEqual({ allowed: false });
  finish();
  await (await ask("next")).reaches({ state: "completed" });
});

test.each(["timeout", "signal"])("a %s means not allowed, and withdraws the question", async (how) => {
  const controller = new AbortController();
  const { prompt, result, finish } = await asking({
    signal: controller.signal,
    timeoutMs: how === "timeout" ? 1 : undefined,
  });
  await prompt.reaches({ approvals: [{}] });
  if (how === "signal") controller.abort();
  expect(await result).toEqual({ allowed: false });
  await prompt.reaches({ state: "streaming", approvals: [{ state: "cancelled" }] });
  finish();
});

test.each([
  ["its lease has ended", ({ hub, agentId, keys }) => leaseTakenOver(hub, agentId, keys)],
  ["Stop was pressed", ({ prompt }) => prompt.stop()],
  ["the conversation was cleared", ({ clear }) => clear()],
])("an Allow that reaches the agent after %s allows nothing", async (_when, end) => {
  const agent = await asking();
  const { proxy, prompt, answer, result, finish } = agent;
  await prompt.reaches({ approvals: [{ state: "pending" }] });
  // As for a paused process: the answer is on its way, and no later news gets through.
  const [inTransit, resumed] = [gate(), gate()];
  const holdAnswer = async (text) => {
    if (!text.includes("session/approval")) return new Promise(() => {});
    inTransit.open();
    await resumed.opened;
    return text;
  };
  proxy.fault = ({ path }) =>
    path.endsWith("/heartbeat") ? new Promise(() => {}) : path.endsWith("/read") && { edit: holdAnswer };
  const before = proxy.requests.length;
  proxy.cut();
  await expect
    .poll(() => proxy.requests.slice(before).filter(({ path }) => path.endsWith("/read")).length)
    .toBeGreaterThan(1);
  await answer("allow");
  await inTransit.opened;
  await end(agent);
  resumed.open();
  expect(await result).toEqual({ allowed: false });
  finish();
});

async function leaseTakenOver(hub, agentId, keys) {
  await (await holdLease({ hubUrl: hub.url, agentId, keys, methods: [] })).stop();
}

test("nothing is allowed on a server without approvals", async () => {
  const { result, errors, finish } = await asking({}, { plain: true });
  expect(await result).toEqual({ allowed: false });
  expect(errors).toMatchObject([{ message: expect.stringContaining("no approvals") }]);
  finish();
});

test("a question that the hub refuses is the handler's error", async () => {
  const { prompt, errors } = await asking({ options: [] });
  await prompt.reaches({ state: "failed" });
  expect(errors).toMatchObject([{ message: expect.stringContaining("options") }]);
});
