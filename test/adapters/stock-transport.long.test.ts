// The same model, tools and person, through the AI SDK's own transport and through a hub.

import { Chat } from "@ai-sdk/react";
import { convertToModelMessages, DefaultChatTransport, isToolUIPart, stepCountIs, streamText, tool } from "ai";
import fc from "fast-check";
import { expect, test } from "vitest";
import { UserFacingError } from "waggle-harness";
import { streamToReply } from "waggle-harness/ai-sdk";
import { z } from "zod";
import { calls, ends, isAnswered, modelOf, openPage } from "./model.js";
import { agentStage } from "./stage.js";

const inputSchema = z.object({ n: z.number() });
const PICTURE = { type: "file", mediaType: "image/png", filename: "p.png", url: "data:image/png;base64,AAEC" };

/** A model that plays `script`, one step for each request, and notes what it is asked and what its tools do. */
function scripted(script) {
  const log = { requests: [], runs: [], contexts: [] };
  const run = (name) => async (input) => {
    log.runs.push([name, input]);
    if (name === "broken") throw new UserFacingError("no disk");
    return { order: `ORD-${input.n}` };
  };
  const tools = {
    lookup: tool({ inputSchema, execute: run("lookup") }),
    brief: tool({ inputSchema, execute: run("brief"), toModelOutput: () => ({ type: "text", value: "in brief" }) }),
    broken: tool({ inputSchema, execute: run("broken") }),
    refund: tool({ inputSchema, needsApproval: true, execute: run("refund") }),
    locate: tool({ inputSchema }),
  };
  function eventsOf({ kind, text, isSigned }, id, n) {
    const signed = isSigned ? { providerMetadata: { lab: { signature: id } } } : {};
    if (kind in tools) return { ...calls(id, kind, { n }), ...signed };
    if (kind === "file") return { type: "file", mediaType: "image/png", data: "AAEC" };
    if (kind === "source") return { type: "source", sourceType: "url", id, url: "https://example.com/", ...signed };
    if (kind === "search") {
      const result = { type: "tool-result", toolCallId: id, toolName: "search", result: { n }, dynamic: true };
      return [{ ...calls(id, "search", { n }), providerExecuted: true, dynamic: true }, result];
    }
    const deltas = [...text].map((delta) => ({ type: `${kind}-delta`, id, delta }));
    return [{ type: `${kind}-start`, id }, ...deltas, { type: `${kind}-end`, id, ...signed }];
  }
  const steps = Array.from({ length: 200 }, (_, at) => {
    const items = script[at] ?? [{ kind: "text", text: "Done." }];
    const events = items.map((item, index) => eventsOf(item, `id-${at}-${index}`, at * 10 + index));
    return [...events, ends(items.some(({ kind }) => kind in tools) ? "tool-calls" : "stop")];
  });
  const model = modelOf(steps, log.requests);
  const messageMetadata = ({ part }) =>
    part.type === "finish" ? { asked: { [log.requests.length]: true } } : undefined;
  const generate = (messages) => streamText({ model, tools, messages, stopWhen: stepCountIs(100) });
  return { log, tools, generate, messageMetadata };
}

/** A page on the route that the AI SDK's manual shows. */
function stockChat({ log, tools, generate, messageMetadata }) {
  async function fetch(_, { body }) {
    const { messages, page } = JSON.parse(body);
    if (messages.at(-1).role === "user") log.contexts.push({ page });
    const result = generate(await convertToModelMessages(messages, { tools }));
    const onError = (error) => error.message;
    return result.toUIMessageStreamResponse({ sendSources: true, messageMetadata, onError });
  }
  return new Chat({ transport: new DefaultChatTransport({ fetch }) });
}

/** Gives each call that waits its answer, in one request. Answers whether there were any. */
async function answerCalls(chat, choices) {
  const waiting = chat.lastMessage.parts.filter(({ state }) =>
    ["input-available", "approval-requested"].includes(state),
  );
  for (const { toolCallId, approval, input } of waiting) {
    const choice = choices[input.n % choices.length];
    const reason = choice === "explained" ? "too much" : undefined;
    if (approval) await chat.addToolApprovalResponse({ id: approval.id, approved: choice === "yes", reason });
    else if (choice === "yes")
      await chat.addToolOutput({ tool: "locate", toolCallId, output: { at: [input.n, "蜂"] } });
    else await chat.addToolOutput({ tool: "locate", toolCallId, state: "output-error", errorText: choice });
  }
  if (waiting.length === 0) return false;
  expect(isAnswered(chat)).toBe(true);
  await chat.sendMessage();
  return true;
}

function act(chat, { kind, at, text, hasFile }) {
  const options = { body: { page: text } };
  const message = { text, files: hasFile ? [PICTURE] : [], metadata: { length: text.length } };
  const chosen = at % chat.messages.length;
  if (kind === "send" || chat.messages.length === 0) return chat.sendMessage(message, options);
  if (kind === "edit")
    return chat.sendMessage({ ...message, messageId: chat.messages[chosen - (chosen % 2)].id }, options);
  return chat.regenerate({ ...options, messageId: kind === "regenerate" ? chat.messages[chosen].id : undefined });
}

/** A page without its generated ids, and without the differences that the manual lists. */
function shown(messages) {
  function partOf({ id, providerExecuted, ...part }) {
    if (part.type === "data-attachment") return { ...PICTURE, filename: part.data.name, mediaType: part.data.mimeType };
    return isToolUIPart(part) && part.approval ? { ...part, approval: { ...part.approval, id: "" } } : part;
  }
  const plain = messages.map(({ role, parts, metadata: { state, stopReason, usage, ...metadata } = {} }) => ({
    role,
    metadata,
    parts: parts.map(partOf),
  }));
  return JSON.parse(JSON.stringify(plain));
}

/** A file's bytes may come as they are or in base 64. */
const asked = (log) =>
  JSON.parse(
    JSON.stringify(log, function (key, value) {
      return this[key] instanceof Uint8Array ? Buffer.from(this[key]).toString("base64") : value;
    }),
  );

const words = fc.string({ unit: fc.constantFrom("a", "b ", "蜂", "🐝"), minLength: 1, maxLength: 4 });
const KINDS = "text reasoning file source search lookup brief broken refund refund locate locate".split(" ");
const item = fc.oneof(
  { weight: 8, arbitrary: fc.record({ kind: fc.constantFrom(...KINDS), text: words, isSigned: fc.boolean() }) },
  fc.constant({ kind: "reasoning", text: "", isSigned: true }),
);
const script = fc.array(fc.array(item, { minLength: 1, maxLength: 4 }), { minLength: 4, maxLength: 10 });
const action = fc.record({
  kind: fc.constantFrom("send", "send", "edit", "regenerate", "regenerate the last"),
  at: fc.nat(9),
  text: words,
  hasFile: fc.boolean(),
  choices: fc.array(fc.constantFrom("yes", "yes", "no", "explained"), { minLength: 1, maxLength: 3 }),
  reloads: fc.boolean(),
  /** The next action may be an edit of a turn that still waits. */
  leavesWaiting: fc.boolean(),
});

test("a page and its model see what they would with the AI SDK's own transport", { timeout: 300_000 }, async () => {
  const { hub, serve, converse, errors } = await agentStage();
  const models = new Map();
  await serve({
    onPrompt(prompt) {
      const { log, generate, ...options } = models.get(prompt.conversationId);
      log.contexts.push(prompt.context);
      return streamToReply(prompt, generate, options);
    },
  });
  const property = fc.asyncProperty(
    script,
    fc.array(action, { minLength: 2, maxLength: 5 }),
    async (steps, actions) => {
      const { id } = await converse();
      const [theirs, ours] = [scripted(steps), scripted(steps)];
      models.set(id, ours);
      const stock = stockChat(theirs);
      let { chat } = await openPage(hub.url, id);
      async function compare({ reloads }) {
        expect([stock.error, chat.error, errors]).toEqual([undefined, undefined, []]);
        expect(asked(ours.log)).toEqual(asked(theirs.log));
        expect(shown(chat.messages)).toEqual(shown(stock.messages));
        const { chat: reloaded } = await openPage(hub.url, id);
        expect(shown(reloaded.messages)).toEqual(shown(stock.messages));
        if (reloads) chat = reloaded;
      }
      for (const [at, next] of actions.entries()) {
        await Promise.all([act(stock, next), act(chat, next)]);
        await compare(next);
        if (next.leavesWaiting && actions[at + 1]?.kind !== "send") continue;
        while (await answerCalls(stock, next.choices)) {
          await answerCalls(chat, next.choices);
          await compare(next);
        }
      }
    },
  );
  await fc.assert(property, { seed: 20, numRuns: 12, unbiased: true, endOnFailure: true });
  // The runs are few, so this checks that they have reached what matters.
  const requests = JSON.stringify([...models.values()].map(({ log }) => log.requests));
  const reached = ["ORD-", "in brief", "no disk", "too much", '"at":', "signature", "p.png", "providerExecuted"];
  expect(reached.filter((text) => !requests.includes(text))).toEqual([]);
});
