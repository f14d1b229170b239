import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stepCountIs, streamText, tool } from "ai";
import fc from "fast-check";
import sirv from "sirv";
import { build } from "vite";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair, holdLease } from "waggle-harness";
import { createChatTransport, streamToReply } from "waggle-harness/ai-sdk";
import { z } from "zod";
import { calls, ends, gate, modelOf, says } from "../adapters/model.js";
import { agentStage, clientOf, conversationWith } from "../adapters/stage.js";
import { newPage } from "../support/browser.js";
import { openLink } from "../support/link.js";

const outDir = mkdtempSync(join(tmpdir(), "waggle-test-"));
const server = createServer(sirv(outDir, { dev: true }));
let origin;
beforeAll(async () => {
  // Only React's development build runs each effect twice under StrictMode.
  const define = { "process.env.NODE_ENV": '"development"' };
  const root = join(import.meta.dirname, "react-page");
  await build({ root, define, configFile: false, logLevel: "error", build: { outDir, minify: false } });
  await once(server.listen(0, "127.0.0.1"), "listening");
  origin = `http://127.0.0.1:${server.address().port}`;
});
afterAll(() => {
  server.close();
  rmSync(outDir, { recursive: true, force: true });
});

/** A user, and an agent that echoes. A prompt that begins with "hold" stays running, and its reply is put in `held`. */
async function stage({ onPrompt, now } = {}) {
  const { hub, agentId, serve } = await agentStage({ allowOrigins: [origin], now });
  const held = [];
  async function echo({ text, reply, signal }) {
    reply.appendBody(`re ${text}`);
    if (text === "fail") throw new Error("broken");
    if (!text.startsWith("hold")) return;
    const end = gate();
    held.push({ reply, end: end.open });
    await Promise.race([end(), once(signal, "abort")]);
  }
  const agent = await serve({ onPrompt: onPrompt ?? echo });
  const token = (more) => hub.userToken("user", [agentId], more);
  const other = clientOf(hub.url, await token({ ttlSeconds: 3600 }));
  const converse = () => conversationWith(other, agentId);
  const chat = await converse();

  async function open({ hubUrl = hub.url, getToken = token, id = chat.id, ...options } = {}) {
    const page = await newPage();
    await page.exposeFunction("getToken", () => getToken());
    await page.goto(origin);
    const show = (id) => page.evaluate((all) => window.show(all), { hubUrl, id, ...options });
    await show(id);
    const read = (expression) => expect.poll(() => page.evaluate(expression));
    await read("window.chat?.isLoading").toBe(false);
    return {
      page,
      show,
      read,
      shows: (...lines) => expect.poll(() => page.locator("p").allTextContents()).toEqual(lines),
      /** Starts a call on the hook, without waiting for it. */
      call: (name, ...values) => page.evaluate(([name, values]) => void window.chat[name](...values), [name, values]),
    };
  }
  return { hub, agent, other, chat, converse, held, token, open };
}

test("loads history and older pages, and a chunk redraws only its own message", async () => {
  const { chat, held, open } = await stage();
  for (const text of ["a", "b", "c"]) await chat.ask(text);
  const { page, read, shows, call } = await open({ pageSize: 3 });
  await read("mounts").toBe(2);
  await shows("re b", "c", "re c");
  await read("chat.hasOlder").toBe(true);
  await call("loadOlder");
  await shows("a", "re a", "b", "re b", "c", "re c");
  await read("chat.hasOlder").toBe(false);

  await call("sendMessage", { text: "hold" });
  await read("chat.messages.at(-1).parts.at(-1)?.text").toBe("re hold");
  await read("chat.status").toBe("streaming");
  const drawsOfHistory = "chat.messages.slice(0, -1).map(({ id }) => draws[id])";
  const before = await page.evaluate(drawsOfHistory);
  const history = ["a", "re a", "b", "re b", "c", "re c", "hold"];
  held[0].reply.appendBody(" on");
  await shows(...history, "re hold on");
  held[0].reply.addPart({ type: "custom", kind: "note", data: { n: 1 } });
  held[0].reply.appendBody(" and");
  await shows(...history, "re hold on and");
  held[0].end();
  await read("chat.status").toBe("ready");
  expect(await page.evaluate(drawsOfHistory)).toEqual(before);
  await read("heard").toEqual(["data-note", "finish stop"]);
  expect(await page.evaluate("chat.messages.map(({ id }) => id)")).toEqual((await chat.messages()).map(({ id }) => id));
});

test("follows another device and the agent, through edits, a clear and a deletion", async () => {
  const { agent, other, chat, open } = await stage();
  const { read, shows, call, page } = await open();
  await chat.ask("a");
  await agent.startReply(chat.id, ({ reply }) => reply.appendBody("news"));
  const { replyTo } = await chat.start("hold").then(({ replyId }) => other.getMessage(chat.id, replyId));
  await shows("a", "re a", "news", "hold", "re hold");
  await read("chat.status").toBe("streaming");
  await other.edit(chat.id, replyTo, "b");
  await shows("a", "re a", "news", "b", "re b");
  await call("sendMessage", { text: "c", messageId: await page.evaluate("chat.messages[0].id") });
  await shows("c", "re c");
  await read("chat.status").toBe("ready");
  await call("sendMessage", { text: "hold" });
  await shows("c", "re c", "hold", "re hold");
  await other.clearConversation(chat.id);
  await shows();
  await read("[chat.status, chat.error]").toEqual(["ready", undefined]);
  await chat.ask("d");
  await shows("d", "re d");
  await other.deleteConversation(chat.id);
  await shows();
  await read("[chat.status, chat.error?.code]").toEqual(["error", "not_found"]);
});

test("regenerates a reply whose prompt is on an older page, with that prompt's context", async () => {
  const { chat, open } = await stage({ onPrompt: ({ reply, context }) => reply.appendBody(`re ${context.word}`) });
  const first = await chat.ask("a", { context: { word: "a" } });
  const { page, shows } = await open({ pageSize: 1 });
  await shows("re a");
  await page.evaluate("chat.regenerate()");
  await shows("a", "re a");
  expect((await chat.messages()).map(({ id }) => id)).not.toContain(first.id);
});

test("stop ends the reply and withdraws what waits, and leaving the conversation does not", async () => {
  const { chat, converse, held, open } = await stage();
  const second = await converse();
  await second.ask("elsewhere");
  const { read, shows, show, call } = await open();
  await call("sendMessage", { text: "hold" });
  await shows("hold", "re hold");
  await show(second.id);
  await shows("elsewhere", "re elsewhere");
  await read("chat.status").toBe("ready");
  held[0].reply.appendBody(" on");
  await show(undefined);
  await shows();
  await show(chat.id);
  await shows("hold", "re hold on");

  await call("sendMessage", { text: "next" });
  await shows("hold", "re hold on", "next", "");
  await call("stop");
  await shows("hold", "re hold on");
  await read("[chat.status, chat.error]").toEqual(["ready", undefined]);
  expect((await chat.messages())[1]).toMatchObject({ state: "cancelled" });
  await read("heard").toContain("aborted");
});

test("a failed reply is the error, and a refused prompt stays until it is sent again", async () => {
  const { chat, open } = await stage();
  const { page, read, shows, call } = await open();
  await page.evaluate(`chat.sendMessage({ text: "fail" })`);
  await read("[chat.status, chat.error?.message]").toEqual(["error", "The agent failed."]);
  await call("clearError");
  await read("chat.status").toBe("ready");

  await call("sendMessage", { text: "a" }, { body: { text: "x".repeat(100_000) } });
  await read("[chat.status, chat.error?.message]").toEqual(["error", expect.stringContaining("context")]);
  await shows("fail", "re fail", "a");
  await call("regenerate");
  await shows("fail", "re fail", "a", "re a");
  await read("[chat.status, chat.error]").toEqual(["ready", undefined]);
  expect(await chat.messages()).toHaveLength(4);
});

test("catches up after a lost link, with a token that has expired meanwhile", async () => {
  let ahead = 0;
  const { hub, chat, held, token, open } = await stage({ now: () => Date.now() + ahead });
  const link = await openLink(hub.url);
  onTestFinished(link.close);
  let tokens = 0;
  const getToken = () => token({ ttlSeconds: tokens++ === 0 ? 10 : 600 });
  const { page, read, shows, call } = await open({ hubUrl: link.url, getToken });
  await call("sendMessage", { text: "hold" });
  await shows("hold", "re hold");
  link.impersonate(502);
  await read("chat.connection").toBe("disconnected");
  ahead = 11_000;
  held[0].reply.appendBody(" on");
  held[0].end();
  await chat.ask("a");
  const linkIsBack = gate();
  await page.route("**/messages", (route) => linkIsBack().then(() => route.continue()));
  await call("sendMessage", { text: "b" });
  await shows("hold", "re hold", "b");
  await read("chat.status").toBe("streaming");
  link.impersonate();
  linkIsBack.open();
  await page.evaluate(`dispatchEvent(new Event("online"))`);
  await shows("hold", "re hold on", "a", "re a", "b", "re b");
  await read("[chat.status, chat.connection, chat.error]").toEqual(["ready", "connected", undefined]);
  expect(tokens).toBeGreaterThan(1);
});

test("two devices each give one of the answers for which a reply waits", async () => {
  const inputSchema = z.object({});
  const tools = { ask: tool({ inputSchema }), pay: tool({ inputSchema, needsApproval: true, execute: () => "paid" }) };
  const seen = [];
  const steps = [
    [calls("1", "ask", {}), calls("2", "pay", {}), ends("tool-calls")],
    [says("done"), ends("stop")],
  ];
  const settings = { model: modelOf(steps, seen), tools, stopWhen: stepCountIs(5) };
  const onPrompt = (prompt) => streamToReply(prompt, (messages) => streamText({ ...settings, messages }));
  const { open } = await stage({ onPrompt });
  const [one, two] = [await open(), await open()];
  await one.page.evaluate(`chat.sendMessage({ text: "go" })`);
  await two.shows("go", "[input-available][approval-requested]");
  await two.read("chat.status").toBe("ready");

  await one.page.route("**/approvals/**", (route) => route.fulfill({ status: 400, json: {} }), { times: 1 });
  await one.call("addToolOutput", { tool: "ask", toolCallId: "1", output: "lost" });
  await one.read("chat.status").toBe("error");
  await one.shows("go", "[input-available][approval-requested]");
  await one.call("addToolOutput", { tool: "ask", toolCallId: "1", output: "blue" });
  await two.shows("go", "[output-available][approval-requested]");
  await two.page.evaluate(
    "chat.addToolApprovalResponse({ id: chat.messages[1].parts.at(-1).approval.id, approved: true })",
  );
  for (const { shows, read } of [one, two]) {
    await shows("go", "[output-available][output-available]done");
    await read("[chat.status, heard.filter((what) => what.startsWith('call'))]").toEqual(["ready", ["call ask"]]);
  }
  const results = seen[1].flatMap(({ role, content }) => (role === "tool" ? content : []));
  expect(results.map(({ output }) => output.value).sort()).toEqual(["blue", "paid"]);
});

test("stop ends the wait for an agent that gets no reply in advance", async () => {
  const { hub, open } = await stage();
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys);
  const lease = await holdLease({ hubUrl: hub.url, agentId, keys, methods: [] });
  onTestFinished(() => lease.stop());
  const token = await hub.userToken("user", [agentId]);
  const id = await hub.newConversation(agentId, token);
  const { read, call, shows } = await open({ id, getToken: () => token });
  await call("sendMessage", { id: "local", parts: [{ type: "text", text: "Anyone?" }] });
  await read("[chat.status, chat.messages.map(({ id }) => id === 'local')]").toEqual(["submitted", [false]]);
  await call("stop");
  await read("[chat.status, chat.error]").toEqual(["ready", undefined]);
  await shows();
});

test("two pages that act at random, without waiting, end with the hub's messages", async () => {
  async function onPrompt({ text, reply }) {
    for (const word of [text, " one", " two"]) {
      reply.appendBody(word);
      if (word === " one") reply.addPart({ type: "thinking", text });
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  }
  const { other, chat, open } = await stage({ onPrompt });
  const pages = [await open(), await open()];
  const kind = fc.constantFrom("send", "send", "send", "edit", "regenerate", "stop", "clear");
  const steps = fc.sample(fc.tuple(fc.nat(1), kind, fc.nat(20)), { seed: 20, numRuns: 50 });
  for (const [index, [device, kind, at]] of steps.entries()) {
    if (kind === "clear") await other.clearConversation(chat.id);
    else await pages[device].page.evaluate(act, { kind, at, text: `prompt ${index}` });
  }
  function act({ kind, at, text }) {
    const { messages, sendMessage, regenerate, stop } = window.chat;
    const prompts = messages.filter(({ role }) => role === "user");
    const messageId = prompts[at % prompts.length]?.id;
    const acts = { edit: () => sendMessage({ text, messageId }), regenerate: () => regenerate({ messageId }), stop };
    // A message may have left the chat since the last render, and `useChat` then rejects.
    const acting = (messageId && acts[kind] ? acts[kind]() : sendMessage({ text })).catch(() => {});
    window.acting = Promise.all([window.acting, acting]);
  }
  for (const { page } of pages) await page.evaluate("window.acting");
  for (const { page } of pages) await page.evaluate(`chat.sendMessage({ text: "last" })`);
  await expect.poll(async () => (await other.getHead(chat.id)).streaming).toEqual([]);
  const stored = await createChatTransport(other).loadMessages(chat.id, { limit: 200 });
  expect(stored.at(-1).parts[0].text).toBe("last one");
  for (const { read } of pages) {
    await read("JSON.parse(JSON.stringify([chat.status, chat.messages]))").toEqual(["ready", stored]);
  }
});
