import { once } from "node:events";
import { createRequire } from "node:module";
import { tool } from "ai";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair, holdLease, UserFacingError } from "waggle-harness";
import { z } from "zod";
import { served } from "../harness/agent.js";
import { testHub } from "../support/hub.js";
import { calls, ends, gate, modelStage, openPage, says, thinks } from "./model.js";
import { agentStage, custom } from "./stage.js";

const isVersion6 = createRequire(import.meta.url)("ai/package.json").version.startsWith("6.");

const textOf = (message) => message.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
const shows = (chat, text) =>
  expect.poll(() => chat.lastMessage.role === "assistant" && textOf(chat.lastMessage)).toBe(text);

/** A reply with a tool call, which waits in the middle of its last sentence. */
async function heldStage() {
  const hold = gate();
  const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: () => ({ degrees: 21 }) });
  const steps = [
    [
      thinks("long ".repeat(500), "thought"),
      says("Checking. "),
      calls("c", "weather", { city: "Oslo" }),
      ends("tool-calls"),
    ],
    [says("It is ", hold, "mild."), ends("stop")],
  ];
  const stage = await modelStage(() => ({ steps, tools: { weather } }));
  return { ...stage, hold, page: () => openPage(stage.hub.url, stage.chat.id) };
}

test("resumes a reply after a reload, with the same parts as an unbroken run", async () => {
  const { hub, hold, page, converse } = await heldStage();
  const { chat: unbroken } = await openPage(hub.url, (await converse()).id);
  const { chat: before } = await page();
  const whole = unbroken.sendMessage({ text: "Weather?" });
  void before.sendMessage({ text: "Weather?" });
  await shows(before, "Checking. It is ");
  // What `useChat` does when its component goes away.
  await before.stop();

  const [{ chat: reloaded }, { chat: late }] = [await page(), await page()];
  const resuming = reloaded.resumeStream();
  await expect.poll(() => reloaded.status).toBe("streaming");
  hold.open();
  await Promise.all([whole, resuming]);
  await late.resumeStream();

  const { parts, metadata } = unbroken.lastMessage;
  expect(metadata).toEqual({
    state: "completed",
    stopReason: "end_turn",
    usage: { inputTokens: 2, outputTokens: 2, totalTokens: 4 },
  });
  expect(parts).toMatchObject([
    { type: "step-start" },
    { type: "reasoning", text: `${"long ".repeat(500)}thought`, state: "done" },
    { type: "text", text: "Checking. " },
    { type: "tool-weather", state: "output-available", input: { city: "Oslo" }, output: { degrees: 21 } },
    { type: "step-start" },
    { type: "text", text: "It is mild.", state: "done" },
  ]);
  for (const chat of [reloaded, late, (await page()).chat]) {
    await chat.resumeStream();
    expect(chat.status).toBe("ready");
    expect(chat.messages.map(textOf)).toEqual(["Weather?", "Checking. It is mild."]);
    expect(chat.lastMessage).toEqual({ id: before.lastMessage.id, role: "assistant", parts, metadata });
  }
});

test("an explicit Stop, from any page, ends the reply and withdraws the prompt behind it", async () => {
  const { page, chat: conversation, seen } = await heldStage();
  const { chat } = await page();
  const sending = chat.sendMessage({ text: "Weather?" });
  await shows(chat, "Checking. It is ");
  const queued = await conversation.start("And tomorrow?");
  await (await page()).transport.stop(chat.id);
  await sending;
  expect(chat.status).toBe("ready");
  expect(chat.lastMessage.metadata).toMatchObject({ state: "cancelled", stopReason: "user_stop" });
  expect((await queued.ended()).state).toBe("cancelled");
  expect(seen).toHaveLength(2);
});

test("neither loads nor sends again a prompt that was withdrawn", async () => {
  const { page, chat: conversation, hold, seen, client } = await heldStage();
  await (await conversation.start("Weather?")).speaks();
  const { chat, transport } = await page();
  const sending = chat.sendMessage({ text: "Drop the table" });
  await expect.poll(() => chat.messages).toHaveLength(4);
  await client.stop(chat.id, chat.lastMessage.id);
  await sending;
  expect([chat.status, chat.lastMessage.parts]).toEqual(["ready", []]);
  expect((await transport.loadMessages(chat.id)).map(({ role }) => role)).toEqual(["user", "assistant"]);
  expect(await transport.loadMessages(chat.id, { limit: 1 })).toEqual([]);

  hold.open();
  await chat.sendMessage({ text: "Go ahead" });
  expect(JSON.stringify(seen)).toContain("Go ahead");
  expect(JSON.stringify([seen, await transport.loadMessages(chat.id)])).not.toContain("Drop the table");
});

test.each([
  ["agent.stop()", "error", ({ agent }) => agent.stop({ graceMs: 0 })],
  ["its handler", "error", ({ reply }) => reply.cancel()],
  ["the loss of its agent", "error", ({ serve }) => serve({ onPrompt() {} })],
  ["Stop", "ready", ({ transport, chat }) => transport.stop(chat.id)],
])(
  "a reply that is ended by %s leaves the chat in %s, and no unfinished call looks finished",
  async (_, status, end) => {
    const { hub, serve, converse } = await agentStage();
    const { chat, transport } = await openPage(hub.url, (await converse()).id);
    const over = gate();
    let reply;
    const agent = await serve({
      async onPrompt(prompt) {
        reply = prompt.reply;
        for (const [id, state] of Object.entries({ done: undefined, running: "running", waiting: "pending" })) {
          reply.addPart({ type: "tool_use", id, name: "run", state });
          reply.addPart({ type: "tool_result", tool_use_id: id, content: "some output" });
        }
        reply.appendBody("so far");
        await Promise.race([once(prompt.signal, "abort"), over()]);
      },
    });
    const sending = chat.sendMessage({ text: "go" });
    await shows(chat, "so far");
    const callsOf = ({ parts }) =>
      parts.slice(0, 3).map(({ state, preliminary }) => (preliminary ? "preliminary" : state));
    expect(callsOf(chat.lastMessage)).toEqual(["output-available", "preliminary", "input-available"]);
    await end({ agent, reply, serve, transport, chat });
    await sending;
    over.open();
    expect(chat.status).toBe(status);
    for (const message of [chat.lastMessage, (await transport.loadMessages(chat.id)).at(-1)]) {
      expect(callsOf(message)).toEqual(["output-available", "output-error", "output-error"]);
    }
  },
);

test("resumes a running reply and the one that waits behind it", async () => {
  const { page, chat: conversation, hold } = await heldStage();
  await (await conversation.start("One")).speaks();
  await conversation.start("Two");
  const { chat } = await page();
  hold.open();
  await chat.resumeStream();
  expect(chat.messages.map(textOf)).toEqual(["One", "Checking. It is mild.", "Two", "Checking. It is mild."]);
});

/** A page that has sent a prompt to an agent that gets no reply in advance, and has not answered yet. */
async function unansweredStage() {
  const { hub, client } = await agentStage();
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys, "bot");
  const lease = await holdLease({ hubUrl: hub.url, agentId, keys, methods: [] });
  onTestFinished(() => lease.stop());
  const { chat, transport } = await openPage(hub.url, await hub.newConversation(agentId));
  void chat.sendMessage({ text: "Anyone?" });
  await expect.poll(async () => (await client.listMessages(chat.id)).messages).toHaveLength(1);
  return { hub, client, lease, chat, transport };
}

test("Stop ends the wait for an agent that gets no reply in advance", async () => {
  const { chat, transport } = await unansweredStage();
  await transport.stop(chat.id);
  await expect.poll(() => chat.status).toBe("ready");
  expect(chat.messages.map(textOf)).toEqual(["Anyone?"]);
});

test.each(["clearConversation", "deleteConversation"])("%s ends that wait with an error", async (method) => {
  const { chat, client } = await unansweredStage();
  await client[method](chat.id);
  await expect.poll(() => chat.status).toBe("error");
});

test("takes such an agent's next message as the answer, if it names no prompt", async () => {
  const { hub, lease, chat } = await unansweredStage();
  await hub.call("POST", `/api/v1/runtime/conversations/${chat.id}/messages`, {
    token: lease.currentLease().runtimeLeaseCredential,
    headers: { "idempotency-key": "answer" },
    body: { type: "chat_message", content: { message: "Here." } },
  });
  await shows(chat, "Here.");
});

test("sends files, shows approvals, and makes a failed reply the chat's error", async () => {
  const { hub, client, serve, converse } = await agentStage();
  await serve({
    async onPrompt({ attachments: [file], reply, requestApproval }) {
      reply.appendBody(`${file.name}: ${await file.read()}`);
      throw new UserFacingError(`allowed: ${(await requestApproval({ title: "Go on?" })).allowed}`);
    },
  });
  const { chat } = await openPage(hub.url, (await converse()).id);
  const file = { type: "file", mediaType: "text/plain", filename: "a.txt" };
  const sending = chat.sendMessage({ text: "Read", files: [{ ...file, url: "data:text/plain;base64,aGk=" }] });
  await expect.poll(() => chat.lastMessage.parts[1]?.type).toBe("data-approval");
  await client.answerApproval(chat.id, chat.lastMessage.id, chat.lastMessage.parts[1].id, "allow");
  await sending;
  expect(chat.error.message).toBe("allowed: true");
  const parts = [{ text: "a.txt: hi" }, { data: { state: "answered" } }, { type: "data-error" }];
  expect(chat.lastMessage.parts).toMatchObject(parts);
  const { chat: reloaded } = await openPage(hub.url, chat.id);
  expect(reloaded.messages).toMatchObject([{ parts: [{ data: { name: "a.txt" } }, { text: "Read" }] }, { parts }]);

  await chat.sendMessage({ text: "Read", files: [{ ...file, url: hub.url }] });
  expect(chat.error.message).toMatch(/must be a data: or blob: URL/);
});

test("shows a rewritten body in place of the old one, or on version 6 after it", async () => {
  const { hub, serve, converse } = await agentStage();
  const { chat } = await openPage(hub.url, (await converse()).id);
  const texts = isVersion6 ? ["Draft", "Final"] : ["Final"];
  await serve({
    async onPrompt({ reply }) {
      for (const [body, shown] of Object.entries({ Dra: "Dra", Draft: "Draft", Final: texts.join("") })) {
        reply.setBody(body);
        await shows(chat, shown);
      }
    },
  });
  await chat.sendMessage({ text: "go" });
  expect(chat.lastMessage.parts).toMatchObject(texts.map((text) => ({ text })));
});

test("any reply is the same message whether it is watched or loaded", async () => {
  const { hub, serve, converse } = await agentStage();
  const words = fc.string({ unit: "binary", minLength: 1 });
  const step = fc.tuple(
    fc.constantFrom("say", "think", "tool", "data"),
    words,
    fc.constantFrom("completed", "failed", "running"),
  );
  await serve({
    async onPrompt({ text, reply }) {
      for (const [kind, said, state] of JSON.parse(text)) {
        const index = reply.partCount;
        const use = { type: "tool_use", id: `t${index}`, name: "run", state: "running" };
        const forms = {
          think: [said, said + said].map((thought) => ({ type: "thinking", text: thought })),
          tool: [use, { ...use, arguments: { said }, state }],
          data: [custom("count", 0), custom("count", said)],
        }[kind];
        if (forms) reply.addPart(forms[0]);
        else reply.appendBody(said);
        if (kind === "tool") reply.addPart({ type: "tool_result", tool_use_id: use.id, content: said });
        await reply.flush();
        if (forms) reply.replacePart(index, forms[1]);
      }
    },
  });
  const property = fc.asyncProperty(fc.array(step), async (steps) => {
    const { chat, transport } = await openPage(hub.url, (await converse()).id);
    await chat.sendMessage({ text: JSON.stringify(steps) });
    expect(chat.error).toBeUndefined();
    expect((await transport.loadMessages(chat.id)).at(-1)).toEqual(chat.lastMessage);
  });
  await fc.assert(property, { seed: 5, numRuns: 15 });
});

test("a command's output and a prompt sent into the reply are the same live and after a reload", async () => {
  const hub = await testHub();
  const { conversationId } = await served(hub, async ({ reply, onSteer }) => {
    const call = { type: "tool_use", id: "t", name: "sh", kind: "execute" };
    reply.addPart({ ...call, state: "running" });
    reply.appendBody("be");
    for (const letter of "abc") {
      reply.appendToolOutput("t", letter.repeat(3000));
      await reply.flush();
    }
    reply.appendBody("fore");
    await new Promise((resolve) => onSteer(resolve));
    reply.replacePart(0, { ...call, state: "completed" });
    reply.appendBody("after");
  });
  const { chat } = await openPage(hub.url, conversationId);
  const sending = chat.sendMessage({ text: "go" });
  await shows(chat, "before");
  await expect.poll(async () => (await hub.message(conversationId, chat.lastMessage.id)).steers).toEqual([]);
  await hub.api("POST", `/conversations/${conversationId}/messages`, { text: "faster", steer: true });
  await sending;
  expect(chat.lastMessage.parts).toMatchObject([
    { state: "output-available", output: [..."abc"].map((letter) => letter.repeat(3000)).join("") },
    { text: "before" },
    { type: "data-steer", data: { text: "faster" } },
    { text: "after" },
  ]);
  const { messages } = (await openPage(hub.url, conversationId)).chat;
  expect(messages.map(({ parts }) => parts)).toEqual(chat.messages.map(({ parts }) => parts));
});
