// What only version 7 of the AI SDK does.

import { tool } from "ai";
import { expect, test } from "vitest";
import { markRetries, pipeToReply } from "waggle-harness/ai-sdk";
import { messageBlocks } from "waggle-harness/client";
import { z } from "zod";
import { calls, contentOf, ends, fails, gate, modelStage, openPage, says, thinks } from "./model.js";
import { agentStage, custom } from "./stage.js";

const inputSchema = z.object({ n: z.number() });
const source = (id) => ({ type: "source", sourceType: "url", id, url: `https://example.com/${id}` });

/** What a reader sees of a stored reply, in order. */
const shown = (reply) =>
  messageBlocks(reply)
    .map(({ text, part }) => text ?? part.text ?? part.url ?? part.name ?? part.content ?? part.kind)
    .filter((piece) => piece !== "");

test("runs a tool that is approved automatically, and fails one that is denied so", async () => {
  const ran = [];
  const run = tool({ inputSchema, execute: ({ n }) => ran.push(n) });
  const { chat, errors } = await modelStage(() => ({
    steps: [
      [calls("a", "safe", { n: 1 }), calls("b", "risky", { n: 2 }), ends("tool-calls")],
      [says("Done."), ends("stop")],
    ],
    tools: { safe: run, risky: run },
    toolApproval: { safe: "approved", risky: "denied" },
  }));
  const { state, body, parts } = await chat.ask("go");
  expect([state, body, ran, errors]).toEqual(["completed", "Done.", [1], []]);
  expect(parts.filter(({ type }) => type === "tool_use")).toMatchObject([{ state: "completed" }, { state: "failed" }]);
});

test("a failed attempt's text goes, from the store and from a page that has shown it", async () => {
  const [broken, mended] = [gate(), gate()];
  const steps = [
    [says("The answer is", broken), fails("overloaded")],
    [says("The answer is 42", mended), ends("stop")],
  ];
  const { hub, client, chat: conversation } = await modelStage(() => ({ steps, streamRetries: 1 }));
  const { chat } = await openPage(hub.url, conversation.id);
  const sending = chat.sendMessage({ text: "go" });
  for (const [place, text] of [
    [broken, /is$/],
    [mended, /42$/],
  ]) {
    await expect.poll(() => chat.messages[1]?.parts.at(-1)?.text).toMatch(text);
    place.open();
  }
  await sending;
  expect(contentOf(chat.lastMessage)).toMatchObject([{ text: "The answer is 42" }]);
  expect(await client.getMessage(chat.id, chat.lastMessage.id)).toMatchObject({
    state: "completed",
    body: "The answer is 42",
  });
});

test("with markRetries, a failed attempt goes when the retry begins, and Stop does not bring it back", async () => {
  const [broken, never] = [gate(), gate()];
  const steps = [[thinks("Wrong."), says("The answer is", broken), fails("overloaded")], [says("It is 4", never)]];
  const { hub, chat: conversation } = await modelStage(() => ({
    steps,
    streamRetries: 1,
    experimental_transform: markRetries,
  }));
  const { chat, transport } = await openPage(hub.url, conversation.id);
  const texts = () => chat.messages[1] && contentOf(chat.messages[1]).map(({ text }) => text);
  const sending = chat.sendMessage({ text: "go" });
  await expect.poll(texts).toEqual(["Wrong.", "The answer is"]);
  broken.open();
  await expect.poll(texts).toEqual(["It is 4"]);
  await transport.stop(chat.id);
  await sending;
  expect(shown(await hub.message(chat.id, chat.lastMessage.id))).toEqual(["It is 4"]);
});

test.each([
  ["unmarked", undefined],
  ["marked", markRetries],
])("%s failed attempts in several steps leave nothing, and all else keeps its order", async (_, transform) => {
  const ran = [];
  const { hub, chat: conversation } = await modelStage(({ reply }) => {
    reply.appendBody("Mine 🐝. ");
    reply.addPart(custom("mine", 1));
    const failed = [thinks("wrong"), source("wrong"), says("Wrong 蜂"), calls("w", "look", { n: 0 }), fails("down")];
    const steps = [
      failed,
      [thinks("wrong again"), fails("down")],
      [thinks("Hm."), says("Looking."), calls("c", "look", { n: 1 }), ends("tool-calls")],
      failed,
      [says("It is 42."), source("right"), says("Bye."), ends("stop")],
    ];
    const look = tool({ inputSchema, execute: ({ n }) => ran.push(n) && "found" });
    return { steps, tools: { look }, streamRetries: 2, experimental_transform: transform };
  });
  const { chat, transport } = await openPage(hub.url, conversation.id);
  await chat.sendMessage({ text: "go" });
  expect(shown(await hub.message(chat.id, chat.lastMessage.id))).toEqual([
    ...["Mine 🐝. ", "mine", "Hm.", "Looking.", "look", "found"],
    ...["It is 42.", "https://example.com/right", "Bye."],
  ]);
  expect(ran).toEqual([1]);
  const loaded = (await transport.loadMessages(chat.id)).at(-1);
  expect(JSON.stringify(loaded)).not.toMatch(/wrong/i);
  // A page can take back only its last step, and an unmarked attempt is found when the whole stream has ended.
  const lastStep = ({ parts }) => parts.slice(parts.findLastIndex(({ type }) => type === "step-start"));
  expect(lastStep(chat.lastMessage)).toEqual(lastStep(loaded));
  const kept = chat.lastMessage.parts.filter((part) => !/wrong/i.test(JSON.stringify(part)));
  expect(kept).toMatchObject(loaded.parts.map(({ id, ...part }) => part));
  if (transform) expect(chat.lastMessage).toEqual(loaded);
});

test("when every attempt fails, the reply keeps the last one's text", async () => {
  const steps = ["First", "Second"].map((text) => [says(text), fails("overloaded")]);
  const { chat, errors } = await modelStage(() => ({ steps, streamRetries: 1 }));
  expect(await chat.ask("go")).toMatchObject({ state: "failed", body: "Second" });
  expect(errors).toEqual(["overloaded"]);
});

test("reset-step takes back the text, reasoning and calls of its step", async () => {
  const { serve, converse } = await agentStage();
  const call = { type: "tool-call", toolCallId: "c", toolName: "look", input: {} };
  const events = [
    ...[{ type: "text-delta", text: "One. " }, { type: "finish-step" }],
    ...[
      { type: "text-delta", text: "Wrong" },
      call,
      { type: "reasoning-delta", text: "wrong" },
      { type: "reset-step" },
    ],
    ...[{ type: "reasoning-delta", text: "Hm." }, { type: "text-delta", text: "Two." }, { type: "finish-step" }],
    { type: "finish", finishReason: "stop" },
  ];
  await serve({ onPrompt: (prompt) => pipeToReply({ fullStream: ReadableStream.from(events) }, prompt) });
  expect(shown(await (await converse()).ask("go"))).toEqual(["One. ", "Hm.", "Two."]);
});

test("a stream that breaks off fails the reply, and the call that it never ran", async () => {
  const steps = [[says("so far"), calls("c", "look", { n: 1 }), ends("interrupted")]];
  const { chat } = await modelStage(() => ({ steps, tools: { look: tool({ inputSchema, execute: () => 1 }) } }));
  const parts = [{ type: "tool_use", state: "failed" }, { kind: "error" }];
  const reply = await chat.ask("go");
  expect(reply).toMatchObject({ state: "failed", body: "so far" });
  expect(reply.parts.filter(({ text }) => text !== "")).toMatchObject(parts);
});
