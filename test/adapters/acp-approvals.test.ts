import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { acpStage, askFor, clientOf, custom, PERMISSION_OPTIONS as options, toolText, update } from "./stage.js";

const removal = askFor({
  title: "Remove it",
  rawInput: { command: "rm x", dir: "/" },
  content: toolText("It is old."),
});

test("offers the agent's own options, and passes on one answer of two devices", async () => {
  const { hub, chat, received } = await acpStage();
  const reply = await chat.start([removal, ["say", "ok"]]);
  await reply.asks();
  const devices = [clientOf(hub.url), clientOf(hub.url)];
  const [approval] = (await devices[0].getMessage(chat.id, reply.replyId)).approvals;
  expect(approval).toMatchObject({
    title: "Remove it",
    detail: "It is old.",
    toolUseId: "t",
    options: options.map(({ optionId, name, kind }) => ({ id: optionId, label: name, kind })),
  });
  const answers = await Promise.allSettled(
    ["always", "no"].map((optionId, i) => devices[i].answerApproval(chat.id, reply.replyId, approval.id, optionId)),
  );
  expect(answers.map(({ reason }) => reason?.code ?? "taken").sort()).toEqual(["approval_closed", "taken"]);
  const { optionId } = answers.find(({ value }) => value).value;
  expect(await reply.ended()).toMatchObject({ state: "completed", body: "ok" });
  expect(received("permission")).toEqual([{ outcome: "selected", optionId }]);
  for (const device of devices) {
    expect((await device.getMessage(chat.id, reply.replyId)).approvals).toMatchObject([
      { state: "answered", optionId },
    ]);
  }
});

test("shows the diff that is to be allowed, above its question", async () => {
  const { chat, client } = await acpStage();
  const reply = await chat.start([askFor({ title: "Write", content: [{ type: "diff", path: "/n", newText: "new" }] })]);
  expect((await reply.asks()).partCount).toBe(2);
  expect((await client.getMessage(chat.id, reply.replyId)).parts).toEqual([
    { type: "tool_use", id: "t", name: "tool", title: "Write", state: "pending" },
    custom("diff", { path: "/n", newText: "new", toolUseId: "t" }),
  ]);
});

test("Stop cancels a pending approval, a late Allow does nothing, and the next prompt runs", async () => {
  const { chat, client, received, errors } = await acpStage();
  const reply = await chat.start([removal, ["untilCancelled"]]);
  const approval = await reply.asks();
  await reply.stop();
  await expect(client.answerApproval(chat.id, reply.replyId, approval.id, "once")).rejects.toMatchObject({
    code: "approval_closed",
  });
  expect(await reply.ended()).toMatchObject({ state: "cancelled", approvals: [{ state: "cancelled" }] });
  expect(await chat.ask([["say", "next"]])).toMatchObject({ state: "completed", body: "next" });
  expect(received("permission")).toEqual([{ outcome: "cancelled" }]);
  expect(received("session/cancel")).toHaveLength(1);
  expect(errors).toEqual([]);
});

test("ends the process of an agent that goes on after Stop", async () => {
  const { chat, received } = await acpStage({}, { stopTimeoutMs: 50 });
  const reply = await chat.start([["say", "busy"], ["forEver"]]);
  await reply.speaks();
  await reply.stop();
  expect(await reply.ended()).toMatchObject({ state: "cancelled", body: "busy" });
  expect(await chat.ask([["say", "next"]])).toMatchObject({ state: "completed", body: "next" });
  expect(received("initialize")).toHaveLength(2);
});

test("tells the user when a permission request cannot be shown, and allows nothing", async () => {
  const { chat, received, errors } = await acpStage();
  const twins = [options[0], options[0]];
  const { parts } = await chat.ask([["ask", { toolCall: { toolCallId: "t" }, options: twins }]]);
  expect(parts.at(-1)).toEqual(
    custom("notice", { message: expect.stringMatching(/not allowed\.$/), severity: "error" }),
  );
  expect(errors).toEqual([expect.stringContaining("same id")]);
  expect(received("permission")).toEqual([{ outcome: "cancelled" }]);
});

test("asks also when the agent has cut its title and an option's name inside a character", async () => {
  const { chat } = await acpStage();
  const cut = "echo \ud83d";
  const question = { toolCall: { toolCallId: "t", title: cut }, options: [{ ...options[1], name: cut }] };
  const reply = await chat.start([["ask", question]]);
  expect(await reply.asks()).toMatchObject({ title: "echo \ufffd", options: [{ label: "echo \ufffd" }] });
});

const input = { command: "touch a", description: "Make a" };
/** How Claude announces a command and asks for it. */
const describedCall = [
  update("tool_call", { toolCallId: "t", title: "Terminal", name: "Bash", status: "pending", content: [] }),
  update("tool_call_update", { toolCallId: "t", title: "touch a", rawInput: input, content: toolText("Make a") }),
  askFor({ status: "pending", rawInput: input, content: toolText("Make a") }),
];

test("never shows a call's description as its result: while it waits, runs, or has ended", async () => {
  const { chat, client, cwd } = await acpStage();
  const done = update("tool_call_update", { toolCallId: "t", status: "completed", rawOutput: "(no output)" });
  const reply = await chat.start([...describedCall, ["untilFile", "done"], done]);
  const parts = async () => (await client.getMessage(chat.id, reply.replyId)).parts;
  await reply.asks();
  expect(await parts()).toMatchObject([{ type: "tool_use", state: "pending" }]);
  await reply.answer("allow_once");
  await expect.poll(parts).toMatchObject([{ state: "running" }]);
  writeFileSync(join(cwd, "done"), "");
  expect((await reply.ended()).parts).toMatchObject([{ state: "completed" }, { content: "(no output)" }]);
});

test.each([
  ["denied", (reply) => reply.answer("reject_once")],
  ["stopped", (reply) => reply.stop()],
])("records a call that was %s while it waited as failed, without a result", async (_, refuse) => {
  const { chat } = await acpStage();
  const reply = await chat.start(describedCall);
  await reply.asks();
  await refuse(reply);
  expect((await reply.ended()).parts).toMatchObject([{ type: "tool_use", state: "failed" }]);
});

test("keeps a reply open for a question that is unanswered when the agent ends its turn", async () => {
  const { chat, received } = await acpStage();
  const reply = await chat.start([["background", [removal]]]);
  await reply.answer("allow_once");
  expect((await reply.ended()).state).toBe("completed");
  await expect.poll(() => received("permission")).toEqual([{ outcome: "selected", optionId: "once" }]);
});

test("closes such a question when the agent exits", async () => {
  const { chat, cwd } = await acpStage();
  const reply = await chat.start([
    ["background", [removal]],
    [
      "background",
      [
        ["untilFile", "exit"],
        ["exit", 1],
      ],
    ],
  ]);
  await reply.asks();
  writeFileSync(join(cwd, "exit"), "");
  expect((await reply.ended()).approvals).toMatchObject([{ state: "cancelled" }]);
});

test("says why a turn has ended that the agent gives up after a rejection", async () => {
  const { chat } = await acpStage();
  const reply = await chat.start([removal, ["stop", "cancelled"]]);
  await reply.answer("reject_once");
  expect(await reply.ended()).toMatchObject({
    state: "completed",
    parts: [{ state: "failed" }, custom("notice", { message: expect.stringMatching(/what to do instead/) })],
  });
});
