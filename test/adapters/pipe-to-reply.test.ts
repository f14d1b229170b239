import { streamText, tool } from "ai";
import { expect, test } from "vitest";
import { UserFacingError } from "waggle-harness";
import { modelMessages, pipeToReply } from "waggle-harness/ai-sdk";
import { z } from "zod";
import { calls, contentOf, ends, fails, gate, modelOf, modelStage, openPage, says, thinks } from "./model.js";
import { custom } from "./stage.js";

const inputSchema = z.object({ n: z.number() });

test("writes reasoning, text, tools, their errors, sources and files, beside the handler's own parts", async () => {
  const { chat } = await modelStage(({ reply }) => {
    reply.addPart(custom("mine", 1));
    async function* double({ n }) {
      yield "working";
      yield n * 2;
    }
    const tools = {
      double: tool({ inputSchema, execute: double }),
      broken: tool({ inputSchema, execute: () => Promise.reject(new UserFacingError("no disk")) }),
    };
    const source = { type: "source", sourceType: "url", id: "s", url: "https://example.com/", title: "Example" };
    const steps = [
      [thinks("Hm", "m."), says("One ", "moment."), calls("c", "double", { n: 2 }), ends("tool-calls")],
      [calls("c", "broken", { n: 0 }), ends("tool-calls")],
      [source, { type: "file", mediaType: "image/png", data: "AAEC" }, says("Four."), ends("stop")],
    ];
    return { steps, tools };
  });
  const reply = await chat.ask("go");
  expect(reply).toMatchObject({ state: "completed", stopReason: "end_turn", body: "One moment.Four." });
  const isShown = (_, index) => reply.parts[index].text !== "";
  expect(reply.parts.filter(isShown)).toEqual([
    custom("mine", 1),
    { type: "thinking", text: "Hmm." },
    { type: "tool_use", id: "c", name: "double", arguments: { n: 2 }, state: "completed" },
    { type: "tool_result", tool_use_id: "c", content: 4, is_error: false },
    { type: "tool_use", id: "c-8", name: "broken", arguments: { n: 0 }, state: "failed" },
    { type: "tool_result", tool_use_id: "c-8", content: "no disk", is_error: true },
    { type: "source", id: "s", url: "https://example.com/", title: "Example" },
    { type: "file", url: "data:image/png;base64,AAEC", mime_type: "image/png" },
  ]);
  expect(reply.partOffsets.filter(isShown)).toEqual([0, 0, 11, 11, 11, 11, 11, 11]);
});

test("ends the reply as the stream has ended, and keeps its text", async () => {
  const timeout = new AbortController();
  const scripts = {
    length: { steps: [[says("so far"), ends("length")]] },
    filter: { steps: [[says("so far"), ends("content-filter")]] },
    error: { steps: [[says("so far"), fails("overloaded")]] },
    abort: { steps: [[says("so far", gate())]], abortSignal: timeout.signal },
    stop: { steps: [[says("so far", gate())]] },
    approval: {
      steps: [[calls("c", "risky", { n: 1 }), ends("tool-calls")]],
      tools: { risky: tool({ inputSchema, needsApproval: true, execute: () => 1 }) },
    },
  };
  const { chat, errors } = await modelStage(({ text }) => scripts[text]);
  const ending = (state, stopReason) => ({ state, stopReason, body: "so far" });
  async function interrupt(name, how) {
    const turn = await chat.start(name);
    await turn.speaks();
    await how(turn);
    return turn.ended();
  }
  expect(await chat.ask("length")).toMatchObject(ending("completed", "max_tokens"));
  expect(await chat.ask("filter")).toMatchObject(ending("refused", "refusal"));
  expect(await chat.ask("error")).toMatchObject(ending("failed", "error"));
  expect(await interrupt("abort", () => timeout.abort())).toMatchObject(ending("cancelled", "aborted"));
  expect(await interrupt("stop", (turn) => turn.stop())).toMatchObject(ending("cancelled", "user_stop"));
  expect((await chat.ask("approval")).state).toBe("failed");
  expect(errors).toEqual(["overloaded", expect.stringContaining("streamToReply")]);
});

test("gives the model the history and the prompt's files", async () => {
  const { chat, client, seen } = await modelStage(() => ({ steps: [[says("Hello."), ends("stop")]] }));
  await chat.ask("Hi");
  const files = [new File(["a,b\r\n"], "t.csv"), new File([Uint8Array.of(0, 1)], "p.png", { type: "image/png" })];
  const attachments = await Promise.all(files.map((file) => client.uploadAttachment(chat.id, file)));
  await chat.ask("Look", { attachmentIds: attachments.map(({ id }) => id) });
  expect(seen[1]).toMatchObject([
    { role: "user", content: [{ text: "Hi" }] },
    { role: "assistant", content: [{ text: "Hello." }] },
    {
      content: [{ text: expect.stringMatching(/t\.csv.*\n\na,b\r\n$/) }, { mediaType: "image/png" }, { text: "Look" }],
    },
  ]);
});

test("keeps the text of a model's error and of a tool's from the page and the store", async () => {
  const secret = "Incorrect API key sk-12 for Acme";
  const tools = { broken: tool({ inputSchema, execute: () => Promise.reject(new Error(secret)) }) };
  const steps = [[calls("c", "broken", { n: 0 }), ends("tool-calls")], [fails(secret)]];
  const { hub, client, chat: conversation, errors } = await modelStage(() => ({ steps, tools }));
  const { chat } = await openPage(hub.url, conversation.id);
  await chat.sendMessage({ text: "go" });
  expect(chat.error.message).toBe("The agent failed.");
  expect(contentOf(chat.lastMessage)[0]).toMatchObject({ state: "output-error", errorText: "The tool failed." });
  expect(JSON.stringify([chat.messages, await client.listMessages(chat.id)])).not.toMatch(/sk-12|Acme/);
  expect(errors).toEqual([secret]);
});

test("gives the model no prompt that was withdrawn", async () => {
  const hold = gate();
  const { chat, seen } = await modelStage(() => ({ steps: [[says("Done", hold), ends("stop")]] }));
  await (await chat.start("Back it up")).speaks();
  await (await chat.start("Drop the table")).stop();
  hold.open();
  await chat.ask("Go ahead");
  expect(seen.at(-1).map(({ content }) => content[0].text)).toEqual(["Back it up", "Done", "Go ahead"]);
});

test("writes a reply that no prompt asked for, which a page follows and the model then knows", async () => {
  const {
    hub,
    agent,
    chat: conversation,
    seen,
  } = await modelStage(() => ({ steps: [[says("Hello."), ends("stop")]] }));
  await conversation.ask("Hi");
  const [begun, hold] = [gate(), gate()];
  const speaking = agent.startReply(conversation.id, async (context) => {
    begun.open();
    const model = modelOf([[says("The build ", hold, "is green."), ends("stop")]], seen);
    await pipeToReply(streamText({ model, messages: await modelMessages(context) }), context);
  });
  await begun();
  const { chat } = await openPage(hub.url, conversation.id);
  const resuming = chat.resumeStream();
  hold.open();
  await Promise.all([speaking, resuming]);
  await chat.sendMessage({ text: "Good" });

  const said = ["Hi", "Hello.", "The build is green.", "Good"];
  const heard = seen.map((messages) => messages.map(({ content }) => content[0].text));
  expect(heard.slice(1)).toEqual([said.slice(0, 2), said]);
  expect(
    chat.messages.map((message) =>
      contentOf(message)
        .map(({ text }) => text)
        .join(),
    ),
  ).toEqual([...said, "Hello."]);
});
