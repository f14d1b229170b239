import { expect, test } from "vitest";
import { acpStage, clientOf, custom, toolText } from "./stage.js";

const options = [
  { optionId: "once", name: "Allow", kind: "allow_once" },
  { optionId: "always", name: "Always allow rm", kind: "allow_always" },
  { optionId: "no", name: "Reject", kind: "reject_once" },
];
const ask = (toolCall) => ["ask", { toolCall: { toolCallId: "t", ...toolCall }, options }];
const removal = ask({ title: "Remove it", rawInput: { command: "rm x", dir: "/" }, content: toolText("It is old.") });

test("offers the agent's own options, and passes on one answer of two devices", async () => {
  const { hub, chat, received } = await acpStage();
  const turn = await chat.start([removal, ["say", "ok"]]);
  await turn.asks();
  const devices = [clientOf(hub.url), clientOf(hub.url)];
  const [approval] = (await devices[0].getMessage(chat.id, turn.replyId)).approvals;
  expect(approval).toMatchObject({
    title: "Remove it",
    detail: 'It is old.\n\nrm x\n\n{\n  "dir": "/"\n}',
    toolUseId: "t",
    options: options.map(({ optionId, name, kind }) => ({ id: optionId, label: name, kind })),
  });
  const answers = await Promise.allSettled(
    ["always", "no"].map((optionId, i) => devices[i].answerApproval(chat.id, turn.replyId, approval.id, optionId)),
  );
  expect(answers.map(({ reason }) => reason?.code ?? "taken").sort()).toEqual(["approval_closed", "taken"]);
  const { optionId } = answers.find(({ value }) => value).value;
  expect(await turn.ended()).toMatchObject({ state: "completed", body: "ok" });
  expect(received("permission")).toEqual([{ outcome: "selected", optionId }]);
  for (const device of devices) {
    expect((await device.getMessage(chat.id, turn.replyId)).approvals).toMatchObject([{ state: "answered", optionId }]);
  }
});

test("shows the diff that is to be allowed, above its question", async () => {
  const { chat, client } = await acpStage();
  const turn = await chat.start([ask({ title: "Write", content: [{ type: "diff", path: "/n", newText: "new" }] })]);
  expect((await turn.asks()).partCount).toBe(2);
  expect((await client.getMessage(chat.id, turn.replyId)).parts).toEqual([
    { type: "tool_use", id: "t", name: "tool", title: "Write", state: "pending" },
    custom("diff", { path: "/n", newText: "new", toolUseId: "t" }),
  ]);
});

test("Stop cancels a pending approval, a late Allow does nothing, and the next prompt runs", async () => {
  const { chat, client, received, errors } = await acpStage();
  const turn = await chat.start([removal, ["untilCancelled"]]);
  const approval = await turn.asks();
  await turn.stop();
  await expect(client.answerApproval(chat.id, turn.replyId, approval.id, "once")).rejects.toMatchObject({
    code: "approval_closed",
  });
  expect(await turn.ended()).toMatchObject({ state: "cancelled", approvals: [{ state: "cancelled" }] });
  expect(await chat.ask([["say", "next"]])).toMatchObject({ state: "completed", body: "next" });
  expect(received("permission")).toEqual([{ outcome: "cancelled" }]);
  expect(received("session/cancel")).toHaveLength(1);
  expect(errors).toEqual([]);
});

test("ends the process of an agent that goes on after Stop", async () => {
  const { chat, received } = await acpStage({}, { stopTimeoutMs: 50 });
  const turn = await chat.start([["say", "busy"], ["forEver"]]);
  await turn.speaks();
  await turn.stop();
  expect(await turn.ended()).toMatchObject({ state: "cancelled", body: "busy" });
  expect(await chat.ask([["say", "next"]])).toMatchObject({ state: "completed", body: "next" });
  expect(received("initialize")).toHaveLength(2);
});

test("tells the user when a permission request cannot be shown, and allows nothing", async () => {
  const { chat, received } = await acpStage();
  const twins = [options[0], options[0]];
  const { parts } = await chat.ask([["ask", { toolCall: { toolCallId: "t" }, options: twins }]]);
  expect(parts.at(-1)).toEqual(custom("notice", { message: expect.stringMatching(/not allowed.*same id/) }));
  expect(received("permission")).toEqual([{ outcome: "cancelled" }]);
});

test("asks also when the agent has cut its title and an option's name inside a character", async () => {
  const { chat } = await acpStage();
  const cut = "echo \ud83d";
  const question = { toolCall: { toolCallId: "t", title: cut }, options: [{ ...options[1], name: cut }] };
  const turn = await chat.start([["ask", question]]);
  expect(await turn.asks()).toMatchObject({ title: "echo \ufffd", options: [{ label: "echo \ufffd" }] });
});
