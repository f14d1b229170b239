import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { acpStage, askFor, toolText, update } from "./stage.js";

const LEFT_OUT = { kind: "notice", data: { message: expect.stringMatching(/more than 32 MiB.*left out/) } };

test("leaves out a line of 35 MB in its own conversation, while another's reply goes on", async () => {
  const { chat, converse, cwd, received } = await acpStage();
  const other = await (await converse()).start([
    ["say", "one "],
    ["untilFile", "go"],
    ["say", "two"],
  ]);
  await other.speaks();

  const result = update("tool_call_update", { toolCallId: "t", content: toolText("HUGE"), status: "completed" });
  const reading = await chat.ask([
    update("tool_call", { toolCallId: "t", title: "Read" }),
    ["huge", result],
    ["say", "on"],
  ]);
  expect(reading).toMatchObject({ state: "completed", body: "on", parts: [{ state: "completed" }, LEFT_OUT] });

  const asking = await chat.ask([["huge", askFor({ rawInput: { id: 7, content: "HUGE" } })]]);
  expect(asking).toMatchObject({ state: "completed", parts: [LEFT_OUT] });
  expect(received("permission")).toMatchObject([{ message: expect.stringContaining("32 MiB") }]);

  expect((await chat.ask([["huge", ["fail", { code: 1, message: "HUGE" }]]])).state).toBe("failed");

  writeFileSync(join(cwd, "go"), "");
  expect(await other.ended()).toMatchObject({ state: "completed", body: "one two", parts: [] });
  expect(received("initialize")).toHaveLength(1);
});
