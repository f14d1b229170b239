import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { messageBlocks } from "waggle-harness/client";
import { acpStage, custom, textBlock, toolText, update } from "./stage.js";

const think = (text) => update("agent_thought_chunk", { content: textBlock(text) });
const inOrder = (reply) => messageBlocks(reply).map((block) => block.text ?? block.part);

test("turns messages, thoughts, tools, diffs and plans into a body and parts, in order", async () => {
  const { chat, errors } = await acpStage();
  const plan = (status) => update("plan", { entries: [{ content: "Fix it", priority: "high", status }] });
  const diff = { type: "diff", path: "/a.txt", oldText: "a", newText: "b" };
  const reply = await chat.ask([
    think("Let me "),
    think("see."),
    ["say", "I will "],
    ["say", "edit."],
    plan("pending"),
    update("tool_call", { toolCallId: "t", title: "Edit a.txt", kind: "edit", rawInput: { path: "/a.txt" } }),
    update("tool_call_update", { toolCallId: "t", status: "in_progress", content: [diff] }),
    update("tool_call_update", { toolCallId: "t", status: "completed", content: [diff, ...toolText("Saved.")] }),
    plan("completed"),
    update("notice", { severity: "warning", title: "Quota", description: "nearly used" }),
    ["say", "Done."],
  ]);
  expect(reply).toMatchObject({ state: "completed", stopReason: "end_turn", body: "I will edit.Done." });
  const use = {
    id: "t",
    name: "edit",
    kind: "edit",
    title: "Edit a.txt",
    arguments: { path: "/a.txt" },
    state: "completed",
  };
  expect(inOrder(reply)).toEqual([
    { type: "thinking", text: "Let me see." },
    "I will edit.",
    custom("plan", { entries: [{ content: "Fix it", status: "completed" }] }),
    { type: "tool_use", ...use },
    custom("diff", { path: "/a.txt", oldText: "a", newText: "b", toolUseId: "t" }),
    { type: "tool_result", tool_use_id: "t", content: "Saved.", is_error: false },
    custom("notice", { message: "Quota: nearly used", severity: "warning" }),
    "Done.",
  ]);
  expect(errors).toEqual([]);
});

test("shows a tool that was never announced, raw output, and a second call with the same id", async () => {
  const { chat } = await acpStage();
  const { parts } = await chat.ask([
    update("tool_call_update", { toolCallId: "t", status: "failed", rawOutput: { code: 2 } }),
    update("tool_call", { toolCallId: "t", title: "Again", name: "grep" }),
    update("tool_call_update", { toolCallId: "t", status: "completed" }),
  ]);
  expect(parts).toEqual([
    { type: "tool_use", id: "t", name: "tool", state: "failed" },
    { type: "tool_result", tool_use_id: "t", content: { code: 2 }, is_error: true },
    { type: "tool_use", id: "t-2", name: "grep", title: "Again", state: "completed" },
  ]);
});

test("turns content that is not text into parts, and keeps two messages apart", async () => {
  const { chat } = await acpStage();
  const chunk = (content, messageId) => update("agent_message_chunk", { content, messageId });
  const reply = await chat.ask([
    chunk(textBlock("One."), "1"),
    chunk(textBlock("Two."), "2"),
    chunk({ type: "image", mimeType: "image/png", data: "AAEC" }),
    chunk({ type: "resource_link", uri: "https://example.com/", name: "Example" }),
    chunk({ type: "resource", resource: { uri: "file:///a", text: "inside" } }),
  ]);
  expect(inOrder(reply)).toEqual([
    "One.\n\nTwo.",
    { type: "file", url: "data:image/png;base64,AAEC", mime_type: "image/png" },
    { type: "source", url: "https://example.com/", title: "Example" },
    { type: "text", text: "inside" },
  ]);
});

test("maps stop reasons and errors to the four final states", async () => {
  const { chat, errors } = await acpStage();
  const states = {
    max_tokens: "completed",
    max_turn_requests: "completed",
    refusal: "refused",
    cancelled: "cancelled",
  };
  for (const [stopReason, state] of Object.entries(states)) {
    expect(await chat.ask([["stop", stopReason]])).toMatchObject({ state, stopReason });
  }
  const failed = await chat.ask([
    update("tool_call", { toolCallId: "t", title: "Build", status: "in_progress" }),
    ["fail", { code: -32603, message: "Internal error", data: { details: "out of credit" } }],
  ]);
  expect(failed.state).toBe("failed");
  expect(failed.parts).toMatchObject([
    { id: "t", state: "failed" },
    custom("error", { message: "The coding agent answered with an error." }),
  ]);
  expect(errors).toEqual([expect.stringContaining("Internal error: out of credit")]);
});

test("passes over unknown updates without a word", async () => {
  const logged = vi.spyOn(console, "error");
  onTestFinished(() => logged.mockRestore());
  const { chat, errors } = await acpStage();
  const reply = await chat.ask([
    update("hologram", { depth: 3 }),
    update("usage_update", { used: 1, size: 2 }),
    ["update", null],
    ["say", "fine\u2028still"],
  ]);
  expect(reply).toMatchObject({ state: "completed", body: "fine\u2028still", parts: [] });
  expect([...errors, ...logged.mock.calls]).toEqual([]);
});

test("keeps every character and the order of any mix of thought and speech", async () => {
  const { chat } = await acpStage();
  const text = fc.oneof(fc.string({ unit: "binary", minLength: 1 }), fc.constant("long ".repeat(300)));
  const joined = (pieces) =>
    pieces
      .map(([isThought, words], i) => (isThought === pieces[i - 1]?.[0] ? words : `<${isThought}>${words}`))
      .join("");
  const property = fc.asyncProperty(fc.array(fc.tuple(fc.boolean(), text), { size: "medium" }), async (pieces) => {
    const reply = await chat.ask(pieces.map(([isThought, words]) => (isThought ? think(words) : ["say", words])));
    const stored = inOrder(reply).map((block) => (typeof block === "string" ? [false, block] : [true, block.text]));
    expect(joined(stored)).toBe(joined(pieces));
  });
  await fc.assert(property, { seed: 5, numRuns: 15 });
});

test("goes on with a long thought in new parts", async () => {
  const { chat } = await acpStage();
  const pieces = Array.from({ length: 100 }, (_, index) => `${index} `.repeat(300));
  const { parts } = await chat.ask(pieces.map(think));
  expect(parts.length).toBeGreaterThan(1);
  expect(parts.map(({ text }) => text).join("")).toBe(pieces.join(""));
});

test("shows the end of a running tool's output, and stores all of it when the reply ends", async () => {
  const { chat } = await acpStage();
  const output = `${"line\n".repeat(10_000)}last`;
  const reply = await chat.start([
    update("tool_call", { toolCallId: "t", title: "Build", status: "in_progress", content: toolText(output) }),
    ["untilCancelled"],
  ]);
  const { part } = await reply.next((step) => step.part?.type === "tool_result");
  expect(part.content).toMatch(/^….*line\nlast$/s);
  expect(part.content.length).toBeLessThan(output.length / 2);
  await reply.stop();
  expect((await reply.ended()).parts).toMatchObject([{ state: "failed" }, { content: output }]);
});

test.each([
  [
    "Stop",
    (reply) => reply.stop(),
    ["untilCancelled"],
    update("tool_call_update", { toolCallId: "t", status: "completed" }),
  ],
  ["the agent's exit", () => {}, ["exit", 1]],
  ["the model's limit", () => {}, ["stop", "max_tokens"]],
])("records a running call as failed after %s", async (_, interrupt, ...ending) => {
  const { chat } = await acpStage();
  const call = update("tool_call", {
    toolCallId: "t",
    title: "Build",
    status: "in_progress",
    content: toolText("1/2"),
  });
  const reply = await chat.start([call, ...ending]);
  await reply.next(({ part }) => part?.type === "tool_result");
  await interrupt(reply);
  expect((await reply.ended()).parts.slice(0, 2)).toMatchObject([
    { state: "failed" },
    { content: "1/2", is_error: true },
  ]);
});

test("keeps output that comes before a call is said to have started", async () => {
  const { chat } = await acpStage();
  const { parts } = await chat.ask([
    update("tool_call", { toolCallId: "t", title: "Count" }),
    update("tool_call_update", { toolCallId: "t", content: toolText("42") }),
    update("tool_call_update", { toolCallId: "t", status: "completed" }),
  ]);
  expect(parts).toMatchObject([{ state: "completed" }, { content: "42", is_error: false }]);
});

test("keeps all of a burst that comes just before the turn's end, or the agent's", async () => {
  const { chat } = await acpStage();
  const burst = Array.from({ length: 500 }, (_, index) => ["say", `${index} `]);
  const body = burst.map(([, text]) => text).join("");
  expect(await chat.ask(burst)).toMatchObject({ state: "completed", body });
  expect(await chat.ask([...burst, ["exit", 1]])).toMatchObject({ state: "failed", body });
});

test("finds a message behind noise that has braces and no line end", async () => {
  const { chat } = await acpStage();
  const steps = [
    ["print", "loading { config: 1 } "],
    ["say", "one "],
    ["print", '{"level":30}'],
    ["say", "two"],
  ];
  expect((await chat.ask(steps)).body).toBe("one two");
});

test("shows the raw output of a call that has the id of an ended one", async () => {
  const { chat } = await acpStage();
  const call = (fields) => update("tool_call", { toolCallId: "0", title: "Look", status: "completed", ...fields });
  const { parts } = await chat.ask([call({ content: toolText("first") }), call({ rawOutput: "second" })]);
  expect(parts.flatMap(({ content }) => content ?? [])).toEqual(["first", "second"]);
});

const MODEL_FAILED = custom("error", { message: expect.stringMatching(/model failed/) });

test("gives the operator alone the API error that Claude sends as a message, and keeps what its model says", async () => {
  const { chat, errors } = await acpStage({ name: "@agentclientprotocol/claude-agent-acp" });
  const message = (text, messageId) => update("agent_message_chunk", { content: textBlock(text), messageId });
  const failure = message("Failed to authenticate. API Error: 401 key sk-123 of Acme", crypto.randomUUID());
  const reply = await chat.ask([
    message("API Error: 500 is what your server logs.", "msg_1"),
    failure,
    ["fail", { code: -32603, message: "API Error: 401" }],
  ]);
  expect(inOrder(reply)).toEqual(["API Error: 500 is what your server logs.", MODEL_FAILED]);
  expect(errors[0]).toContain("sk-123");

  const loggedOut = await chat.ask([failure, ["fail", { code: -32000, message: "Authentication required" }]]);
  expect(loggedOut.parts).toEqual([custom("error", { message: expect.stringContaining("wants a login") })]);
  expect(await chat.ask([failure, message("It went on.", "msg_2")])).toMatchObject({ state: "completed" });
});

test("fails the reply whose model error Codex sends as a message, and gives that to the operator alone", async () => {
  const { chat, errors } = await acpStage();
  const status = (type) => update("session_info_update", { _meta: { codex: { threadStatus: { type } } } });
  const reply = await chat.ask([
    status("active"),
    ["say", "So far. "],
    status("systemError"),
    ["say", '{"key":"sk-123"}'],
  ]);
  expect(reply).toMatchObject({ state: "failed", body: "So far. ", parts: [MODEL_FAILED] });
  expect(errors[0]).toContain("sk-123");
  expect(await chat.ask([["say", "fine"]])).toMatchObject({ state: "completed", body: "fine" });
});
