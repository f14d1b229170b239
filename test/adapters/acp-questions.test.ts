import { expect, test } from "vitest";
import { acpStage, PERMISSION_OPTIONS, update } from "./stage.js";

const elicit = (properties, required) => ["elicit", { requestedSchema: { type: "object", properties, required } }];
const titled = (...values) => values.map((value) => ({ const: value, title: value.toUpperCase() }));

/** Answers the question of one step, and gives its fields and what the agent has heard. */
async function answering(step, answers) {
  const { chat, client, received } = await acpStage();
  const reply = await chat.start([step]);
  const { id, fields, options } = await reply.asks();
  if (answers) await client.answerQuestion(chat.id, reply.replyId, id, answers);
  else await client.answerApproval(chat.id, reply.replyId, id, options[0].id);
  await reply.ended();
  return { fields, heard: received("answers")[0], received };
}

test("shows a schema as a form, and gives each answer its type", async () => {
  const properties = {
    name: { type: "string", title: "Name" },
    size: { type: "string", enum: ["s", "m"] },
    size_note: { type: "string" },
    tags: { type: "array", items: { anyOf: titled("a", "b") } },
    count: { type: "integer", minimum: 1 },
    gift: { type: "boolean" },
  };
  const answers = { name: "Zoë", size: "m", size_note: "loose", tags: ["a", "b"], count: 2 };
  const { fields, heard, received } = await answering(elicit(properties, ["name"]), { ...answers, gift: "false" });
  expect(received("initialize")[0].clientCapabilities).toMatchObject({
    elicitation: { form: {} },
    session: { notices: {} },
  });
  expect(fields).toMatchObject([
    { type: "text", label: "Name", optional: false },
    { type: "choice", optional: true, multiple: false },
    { type: "text" },
    { type: "choice", multiple: true, options: [{ label: "A" }, { label: "B" }] },
    { type: "number", min: 1, integer: true },
    { type: "choice", options: [{ label: "Yes" }, { label: "No" }] },
  ]);
  expect(heard).toEqual({ action: "accept", content: { ...answers, gift: false } });
});

test("joins a choice with its field for an answer of one's own, as Claude and Codex send them", async () => {
  const properties = {
    claude: { type: "array", items: { anyOf: titled("a", "b") } },
    claude_custom: { type: "string", title: "Other" },
    codex: { type: "string", oneOf: titled("a", "None of the above"), _meta: { codex: {} } },
    codex_note: { type: "string" },
  };
  const { fields, heard } = await answering(elicit(properties), { claude: ["a", "mine"], codex: "mine too" });
  expect(fields).toMatchObject([{ other: true }, { other: true, options: [{ value: "a" }] }]);
  expect(heard.content).toEqual({
    claude: ["a"],
    claude_custom: "mine",
    codex: "None of the above",
    codex_note: "mine too",
  });
});

test("tells the agent that a question was declined", async () => {
  expect((await answering(elicit({ name: { type: "string" } }))).heard).toEqual({ action: "decline" });
});

test("shows Qwen's request for permission as the questions that it holds", async () => {
  const qwenQuestions = [{ question: "Which?", multiSelect: true, options: [{ label: "A" }, { label: "B" }] }];
  const step = ["ask", { toolCall: { toolCallId: "t", _meta: { qwenQuestions } }, options: PERMISSION_OPTIONS }];
  const { heard, received } = await answering(step, { 0: ["A", "mine"] });
  expect([heard, ...received("permission")]).toEqual([{ 0: "A, mine" }, { outcome: "selected", optionId: "once" }]);
});

test("cancels a question on Stop, and one that no form can hold", async () => {
  const { chat, received } = await acpStage();
  const reply = await chat.start([elicit({ name: { type: "string" } })]);
  await reply.asks();
  await reply.stop();
  const { parts } = await chat.ask([elicit({ place: { type: "map" } }, ["place"])]);
  expect(parts).toMatchObject([{ kind: "notice", data: { message: expect.stringContaining("could not be shown") } }]);
  expect(received("answers")).toEqual([{ action: "cancel" }, { action: "cancel" }]);
});

test.each([
  ["injected", "taken", 1],
  ["promptRequired", "declined", 2],
])("offers a prompt to the running turn, and runs it once if the agent answers %s", async (steering, state, turns) => {
  const { chat, client, received } = await acpStage({ steering });
  const reply = await chat.start([update("tool_call", { toolCallId: "t", title: "Wait" }), ["untilCancelled"]]);
  const steers = async () => (await client.getMessage(chat.id, reply.replyId)).steers;
  await expect.poll(steers).toEqual([]);
  await chat.start([], { steer: true });
  await expect.poll(steers).toMatchObject([{ state }]);
  await reply.stop();
  await chat.ask([["say", "last"]]);
  expect(received("_session/steering")).toMatchObject([{ prompt: [{ text: "[]" }] }]);
  expect(received("session/prompt")).toHaveLength(turns + 1);
});
