import { expect, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { gate, served } from "./agent.js";

const choices = (...values) => values.map((value) => ({ value }));
const FIELDS = [
  { id: "db", label: "Database", type: "choice", options: [{ value: "pg", label: "PostgreSQL" }, { value: "lite" }] },
  { id: "extras", label: "Extras", type: "choice", multiple: true, other: true, options: choices("auth", "mail") },
  { id: "constructor", label: "Name", type: "text", optional: true },
  { id: "port", label: "Port", type: "number", integer: true, min: 1, max: 65535, optional: true },
  { id: "key", label: "Key", type: "text", secret: true, optional: true },
];
const FITTING = { db: "pg", extras: ["mail", "search"] };

async function asking(request = {}) {
  const hub = await testHub();
  const result = gate();
  const agent = await served(hub, async ({ reply, askQuestion }) => {
    reply.appendBody("before");
    result.open(await askQuestion({ title: "Set it up", fields: FIELDS, ...request }).catch((error) => error));
  });
  const prompt = await agent.ask("go");
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  const question = async () => (await prompt.reaches({ approvals: [{}] })).approvals[0];
  const answer = async (answers, as = client) =>
    as.answerQuestion(agent.conversationId, prompt.replyId, (await question()).id, answers);
  return { ...agent, hub, client, prompt, question, answer, result: result.opened };
}

test("the first answer reaches the agent whole, and is stored and exported without its secret", async () => {
  const { answer, result, prompt, client, conversationId } = await asking();
  const answers = { ...FITTING, port: 5432, key: "hunter2" };
  await answer(answers);
  await expect(answer(FITTING)).rejects.toMatchObject({ code: "approval_closed" });
  expect(await result).toEqual({ outcome: "answered", answers });

  const { approvals } = await prompt.ended();
  expect(approvals).toMatchObject([{ state: "answered", bodyOffset: 6, fields: FIELDS }]);
  expect(approvals[0].answers).toEqual({ ...FITTING, port: 5432 });
  expect(await (await client.exportConversation(conversationId)).text()).toContain(
    "**Question:** Set it up (answered)\n\n- Database: PostgreSQL\n- Extras: mail, search\n- Name: (no answer)\n- Port: 5432\n- Key: (hidden)",
  );
});

test("an answer that does not fit, or is not the owner's, is refused by name and changes nothing", async () => {
  const { answer, question, prompt, client, hub, agentId, conversationId, result } = await asking();
  await question();
  const before = await prompt.read();
  const misfits = [
    ["db", undefined],
    ["db", "mysql"],
    ["db", ["pg"]],
    ["extras", "auth"],
    ["extras", []],
    ["extras", ["auth", "auth"]],
    ["extras", ["one", "two"]],
    ["extras", [" "]],
    ["constructor", 1],
    ["port", "80"],
    ["port", 1.5],
    ["port", 0],
    ["port", 65536],
    ["port", true],
    ["unasked", "x"],
  ];
  for (const [field, value] of misfits) {
    const refusal = { code: "invalid_request", message: expect.stringContaining(field) };
    await expect(answer({ ...FITTING, [field]: value })).rejects.toMatchObject(refusal);
  }
  const as = ({ token }) => createClient({ hubUrl: hub.url, token });
  const watcher = as(await client.createShare(conversationId));
  const stranger = as(await client.createToken({ userId: "other", agentIds: [agentId] }));
  await expect(answer(FITTING, watcher)).rejects.toMatchObject({ code: "forbidden" });
  await expect(answer(FITTING, stranger)).rejects.toMatchObject({ code: "not_found" });
  expect(await prompt.read()).toEqual(before);

  await answer(FITTING);
  expect(await result).toEqual({ outcome: "answered", answers: FITTING });
});

test("an app that knows only approvals sees one that it can decline", async () => {
  const { question, client, conversationId, prompt, result } = await asking();
  const { id, options } = await question();
  expect(options).toMatchObject([{ kind: "reject_once" }]);
  await client.answerApproval(conversationId, prompt.replyId, id, options[0].id);
  expect(await result).toEqual({ outcome: "declined", answers: {} });
});

test.each(["Stop", "timeout"])("a %s cancels a question", async (how) => {
  const { question, prompt, result, answer } = await asking({ timeoutMs: how === "timeout" ? 1 : undefined });
  await question();
  if (how === "Stop") await prompt.stop();
  expect(await result).toEqual({ outcome: "cancelled", answers: {} });
  await expect(answer(FITTING)).rejects.toMatchObject({ code: "approval_closed" });
});

test("a form that could not be answered is the agent's error", async () => {
  const { result } = await asking({ fields: [FIELDS[0], FIELDS[0]] });
  expect(await result).toMatchObject({ code: "invalid_request", message: expect.stringContaining("the same id") });
});
