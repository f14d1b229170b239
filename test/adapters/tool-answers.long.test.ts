// The AI SDK's approvals, and its tools that run in the page.

import { isToolUIPart, stepCountIs, streamText, tool } from "ai";
import { expect, test } from "vitest";
import { callStored, streamToReply } from "waggle-harness/ai-sdk";
import { z } from "zod";
import { calls, ends, gate, isAnswered, modelOf, openPage, says } from "./model.js";
import { agentStage } from "./stage.js";

const inputSchema = z.object({ n: z.number() });
const HOUR_MS = 3_600_000;

/** An agent whose model calls the named tools and from then on says "Done.". */
async function toolStage(names, { work = () => {}, settings = {}, ...options } = {}) {
  const stage = await agentStage();
  const [seen, refunds] = [[], []];
  const first = [...names.map((name, n) => calls(name, name, { n })), ends("tool-calls")];
  const model = modelOf([first, ...Array(3).fill([says("Done."), ends("stop")])], seen);
  function answer(prompt) {
    async function refund(input, { toolCallId }) {
      await callStored(prompt, toolCallId);
      refunds.push(input);
      await work();
      return "refunded";
    }
    const tools = {
      lookup: tool({ inputSchema, execute: () => "ORD-7731" }),
      refund: tool({ inputSchema, needsApproval: true, execute: refund }),
      locate: tool({ inputSchema }),
    };
    const generate = (messages) =>
      streamText({ model, tools, messages, stopWhen: stepCountIs(5), abortSignal: prompt.signal, ...settings });
    return streamToReply(prompt, generate, options);
  }
  function start(beforeResume = () => {}) {
    const onResume = (prompt) => {
      beforeResume(prompt);
      return answer(prompt);
    };
    return stage.serve({ onPrompt: answer, onResume });
  }
  const [agent, conversation] = [await start(), await stage.converse()];
  const page = async (more) =>
    (await openPage(stage.hub.url, conversation.id, undefined, { sendAutomaticallyWhen: isAnswered, ...more })).chat;
  /** The results in the model's last request, by their tool. */
  const results = () =>
    Object.fromEntries(
      seen
        .at(-1)
        .flatMap(({ role, content }) => (role === "tool" ? content : []))
        .map(({ toolName, output }) => [toolName, output.value ?? output.reason]),
    );
  return { ...stage, agent, start, conversation, page, seen, refunds, results };
}

const callOf = (chat, name) => chat.messages[1].parts.find(({ type }) => type === `tool-${name}`);
const decide = (chat, approved, reason) =>
  chat.addToolApprovalResponse({ id: callOf(chat, "refund").approval.id, approved, reason });
const finishes = (chat) =>
  expect.poll(() => [chat.status, chat.lastMessage.parts.at(-1)?.text]).toEqual(["ready", "Done."]);

test("onToolCall gets only the page's own call, and an approval beside it is answered later", async () => {
  const { page, results, seen } = await toolStage(["lookup", "locate", "refund"]);
  const called = [];
  const chat = await page({
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      called.push(toolName);
      void chat.addToolOutput({ tool: toolName, toolCallId, output: { city: "Oslo" } });
    },
  });
  await chat.sendMessage({ text: "go" });
  await expect.poll(() => [chat.status, callOf(chat, "locate").providerExecuted]).toEqual(["ready", true]);
  expect([callOf(chat, "refund").state, seen.length]).toEqual(["approval-requested", 1]);
  await decide(chat, true);
  await finishes(chat);
  expect(results()).toEqual({ lookup: "ORD-7731", locate: { city: "Oslo" }, refund: "refunded" });
  await (await page({ onToolCall: ({ toolCall }) => called.push(toolCall.toolName) })).resumeStream();
  expect([called, chat.messages.length, seen.length]).toEqual([["locate"], 2, 2]);
});

test("a page that opens later runs the call that waits for it", async () => {
  const { page, conversation, results } = await toolStage(["locate"]);
  await (await conversation.start("go")).asks();
  const chat = await page({
    onToolCall: ({ toolCall: { toolCallId } }) => void chat.addToolOutput({ tool: "locate", toolCallId, output: "12" }),
  });
  await chat.resumeStream();
  await finishes(chat);
  expect(results()).toEqual({ locate: "12" });
});

test("of two devices that answer at once one counts, and both show it", async () => {
  const { page, refunds, seen, client } = await toolStage(["refund"]);
  const one = await page();
  await one.sendMessage({ text: "go" });
  const other = await page();
  await Promise.all([decide(one, true), decide(other, false)]);
  await Promise.all([one, other].map(finishes));
  const [{ optionId }] = (await client.getMessage(one.id, one.lastMessage.id)).approvals;
  const state = optionId === "allow" ? "output-available" : "output-denied";
  expect([one, other].map((chat) => callOf(chat, "refund").state)).toEqual([state, state]);
  expect([refunds.length, seen.length]).toEqual([Number(optionId === "allow"), 2]);
});

test("a page can change neither a server tool's result nor the input that it approves", async () => {
  const settings = { experimental_toolApprovalSecret: "a secret of the agent's" };
  const { page, refunds, results } = await toolStage(["lookup", "refund"], { settings });
  const chat = await page({ sendAutomaticallyWhen: undefined });
  await chat.sendMessage({ text: "go" });
  const change = (fields) => {
    const parts = chat.lastMessage.parts.map((part) => (isToolUIPart(part) ? { ...part, ...fields } : part));
    chat.messages = [chat.messages[0], { ...chat.lastMessage, parts }];
  };
  change({ state: "output-available", output: "forged", providerExecuted: false });
  await chat.sendMessage();
  expect([chat.status, refunds, callOf(chat, "lookup").output]).toEqual(["ready", [], "ORD-7731"]);
  change({
    state: "approval-responded",
    input: { n: 9999 },
    approval: { ...callOf(chat, "refund").approval, approved: true },
  });
  await chat.sendMessage();
  expect(refunds).toEqual([{ n: 1 }]);
  expect(results()).toEqual({ lookup: "ORD-7731", refund: "refunded" });
});

test("an approval waits in the inbox, outlives a deploy, and is answered by any app", async () => {
  const { page, agent, start, client, conversation, refunds, errors } = await toolStage(["refund"]);
  const chat = await page();
  await chat.sendMessage({ text: "go" });
  await agent.stop({ graceMs: 0 });
  await start();
  const replyId = chat.lastMessage.id;
  expect(await client.getConversation(conversation.id)).toMatchObject({ waitingReplyId: replyId });
  const { approvals } = await client.getMessage(chat.id, replyId);
  expect(approvals).toMatchObject([{ title: "Run refund?", toolUseId: "refund", state: "pending" }]);
  await client.answerApproval(chat.id, replyId, approvals[0].id, "allow");
  for await (const _ of client.followReply(chat.id, replyId));
  await chat.resumeStream();
  await finishes(chat);
  expect([refunds, errors]).toEqual([[{ n: 0 }], []]);
});

test.each(["refund", "locate"])("a call of %s that waits holds up no deploy, and outlives many", async (name) => {
  const { page, agent, start, results, errors } = await toolStage([name]);
  const chat = await page();
  await chat.sendMessage({ text: "go" });
  await agent.stop({ graceMs: HOUR_MS });
  for (let deploys = 0; deploys < 5; deploys++) {
    const resumed = gate();
    const next = await start(resumed.open);
    await resumed();
    await next.stop({ graceMs: HOUR_MS });
  }
  await start();
  await (name === "refund" ? decide(chat, true) : chat.addToolOutput({ tool: name, toolCallId: name, output: "here" }));
  await finishes(chat);
  expect([results(), errors]).toEqual([{ [name]: name === "refund" ? "refunded" : "here" }, []]);
});

test("a deploy does not start a call's timeout again", async () => {
  const { conversation, agent, start, refunds } = await toolStage(["refund"], { timeoutMs: HOUR_MS });
  const reply = await conversation.start("go");
  await reply.asks();
  await agent.stop();
  await start(({ stored }) => {
    for (const { needs } of stored.parts) if (needs) needs.since -= HOUR_MS;
  });
  expect(await reply.ended()).toMatchObject({ state: "completed", approvals: [{ state: "cancelled" }] });
  expect(refunds).toEqual([]);
});

test("a call that a page answers by itself is never said to wait", async () => {
  const { conversation, client, page } = await toolStage(["locate"], { quietMs: HOUR_MS });
  await (await conversation.start("go")).asks();
  expect(await client.getConversation(conversation.id)).toMatchObject({ attention: "working" });
  const chat = await page();
  await chat.addToolOutput({ tool: "locate", toolCallId: "locate", output: "here" });
  await finishes(chat);
});

test("a call that no page answers comes to wait for the person, and is run once", async () => {
  const { conversation, client, page } = await toolStage(["locate"], { quietMs: 100 });
  const called = [];
  const chat = await page({ onToolCall: ({ toolCall }) => called.push(toolCall.toolName) });
  await chat.sendMessage({ text: "go" });
  await expect.poll(() => client.getConversation(conversation.id)).toMatchObject({ attention: "waiting" });
  await chat.addToolOutput({ tool: "locate", toolCallId: "locate", output: "here" });
  await finishes(chat);
  expect(called).toEqual(["locate"]);
});

test("an approved tool that a deploy has interrupted does not run again", async () => {
  const { page, agent, start, refunds, results } = await toolStage(["refund"], { work: gate() });
  const chat = await page();
  await chat.sendMessage({ text: "go" });
  await decide(chat, true);
  await expect.poll(() => refunds).toHaveLength(1);
  await agent.stop({ graceMs: 0 });
  await start();
  await finishes(chat);
  expect([refunds.length, results()]).toEqual([1, { refund: expect.stringContaining("may or may not") }]);
});

test("a new prompt ends the wait, and the model gets a result for each call", async () => {
  const { page, refunds, results } = await toolStage(["refund", "locate"]);
  const chat = await page();
  await chat.sendMessage({ text: "go" });
  await chat.sendMessage({ text: "never mind" });
  await finishes(chat);
  expect(results()).toEqual({ refund: "The tool did not finish.", locate: "The tool did not finish." });
  await decide(chat, true);
  await chat.sendMessage();
  expect([chat.status, callOf(chat, "refund").state, refunds]).toEqual(["ready", "output-error", []]);
});

test("an output that is too large is the chat's error, and does not hold up the next prompt", async () => {
  const { page } = await toolStage(["locate"]);
  const chat = await page();
  await chat.sendMessage({ text: "go" });
  await chat.addToolOutput({ tool: "locate", toolCallId: "locate", output: "x".repeat(300_000) });
  await expect.poll(() => chat.error?.code).toBe("too_large");
  await chat.sendMessage({ text: "never mind" });
  expect(chat.error).toBeUndefined();
  await finishes(chat);
});

test("a reply that nobody answers ends, and runs nothing", async () => {
  const { conversation, refunds, seen } = await toolStage(["refund", "locate"], { timeoutMs: 1 });
  const approvals = [{ state: "cancelled" }, { state: "cancelled" }];
  expect(await conversation.ask("go")).toMatchObject({ state: "completed", approvals });
  expect([refunds, seen.length]).toEqual([[], 1]);
});

test("a cut for length keeps each call with its result", async () => {
  const { conversation, seen, results } = await toolStage(["lookup"], { limit: 1 });
  await conversation.ask("go");
  await conversation.ask("which order?");
  expect(seen.at(-1).map(({ role }) => role)).toEqual(["assistant", "tool", "assistant", "user"]);
  expect(results()).toEqual({ lookup: "ORD-7731" });
});
