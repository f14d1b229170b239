import { expect, test } from "vitest";
import { modelMessages } from "waggle-harness/ai-sdk";

const call = (id, state) => ({ type: "tool_use", id, name: "look", arguments: { at: id }, state });
const asked = (toolCallId) => ({ type: "tool-call", toolCallId, toolName: "look", input: { at: toolCallId } });
const answered = (toolCallId, output) => ({ type: "tool-result", toolCallId, toolName: "look", output });

async function messagesAfter(stored) {
  const [, ...messages] = await modelMessages({
    history: async () => [],
    text: "go",
    stored: { body: "", parts: [], partOffsets: [], approvals: [], ...stored },
  });
  return messages;
}

test("a resumed reply gives the model each step, with a result for every call", async () => {
  const result = { type: "tool_result", tool_use_id: "a", content: { found: 1 } };
  const parts = [call("a", "completed"), result, call("b", "running")];
  expect(await messagesAfter({ body: "蜂 then", parts, partOffsets: [3, 3, 8] })).toEqual([
    { role: "assistant", content: [{ type: "text", text: "蜂" }, asked("a")] },
    { role: "tool", content: [answered("a", { type: "json", value: { found: 1 } })] },
    { role: "assistant", content: [{ type: "text", text: " then" }, asked("b")] },
    { role: "tool", content: [answered("b", { type: "error-text", value: expect.stringContaining("interrupted") })] },
  ]);
});

test("a reply that broke off in its text asks the model to go on, and an empty one adds nothing", async () => {
  expect(await messagesAfter({ body: "Half a sen" })).toEqual([
    { role: "assistant", content: [{ type: "text", text: "Half a sen" }] },
    { role: "user", content: expect.stringContaining("Go on") },
  ]);
  expect(await messagesAfter({})).toEqual([]);
});

test("the prompts that a resumed reply had taken reach the model in their places", async () => {
  const steer = (text, bodyOffset) => ({ id: text, text, state: "taken", bodyOffset, partCount: 0, attachments: [] });
  expect(await messagesAfter({ body: "onetwo", steers: [steer("in French", 3), steer("shorter", 6)] })).toEqual([
    { role: "assistant", content: [{ type: "text", text: "one" }] },
    { role: "user", content: [{ type: "text", text: "in French" }] },
    { role: "assistant", content: [{ type: "text", text: "two" }] },
    { role: "user", content: [{ type: "text", text: "shorter" }] },
  ]);
});
