import { expect, test } from "vitest";
import { acpStage, askFor, update } from "./stage.js";

const call = (toolCallId, status) => update("tool_call", { toolCallId, title: "Build", status });

/** A conversation's first reply, whose agent was restarted while one call ran and another waited for an approval. */
async function interruptedTurn() {
  const stage = await acpStage({ capabilities: { loadSession: true } });
  const reply = await stage.chat.start([["tellSession"], call("a", "completed"), call("b", "in_progress"), askFor({})]);
  await reply.asks();
  await stage.restart();
  const stored = () => stage.client.getMessage(stage.chat.id, reply.replyId);
  await expect.poll(async () => (await stored()).approvals).toHaveLength(2);
  return { ...stage, reply, stored };
}

test("restores the session, marks the calls that were under way, and goes on only when a person says so", async () => {
  const { reply, stored, received, restart } = await interruptedTurn();
  const { body: sessionId, parts } = await stored();
  expect(parts.map(({ state }) => state)).toEqual(["completed", "interrupted", "interrupted"]);
  expect(received("session/load")).toMatchObject([{ sessionId }]);

  await restart();
  await expect.poll(() => received("session/load")).toHaveLength(2);
  expect(received("session/prompt")).toHaveLength(1);
  await reply.answer("allow_once");
  expect(await reply.ended()).toMatchObject({
    state: "completed",
    body: expect.stringMatching(/continue from there.*tellSession/s),
    approvals: [{ state: "cancelled" }, { optionId: "continue" }],
  });
  expect(received("session/prompt")).toMatchObject([{ sessionId }, { sessionId }]);
});

test("ends the reply if the person says so, and keeps the session for the next prompt", async () => {
  const { chat, reply, received } = await interruptedTurn();
  await reply.answer("reject_once");
  const { state, body: sessionId } = await reply.ended();
  expect([state, received("session/prompt").length]).toEqual(["cancelled", 1]);
  expect(await chat.ask([["tellSession"]])).toMatchObject({ body: sessionId, parts: [] });
});
