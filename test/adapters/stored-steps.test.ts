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

test("the files of all prompts are read at once, also of those that replies took, and keep their places", async () => {
  const reads = [];
  const file = (name) => ({
    name,
    mimeType: "text/plain",
    read: () => new Promise((resolve) => reads.push(() => resolve(Buffer.from(name)))),
  });
  const steered = (id) => {
    const steers = [{ id: `steer ${id}`, text: "", state: "taken", bodyOffset: 1, partCount: 0 }];
    const reply = { id, role: "agent", stored: { body: id, parts: [], partOffsets: [], approvals: [], steers } };
    return [reply, { id: `steer ${id}`, role: "user", text: "", attachments: [file(`${id}.txt`)] }, { ...reply }];
  };
  const messages = modelMessages({ history: async () => ["a", "b"].flatMap(steered), attachments: [file("c.txt")] });
  await expect.poll(() => reads.length).toBe(3);
  for (const finish of reads.reverse()) finish();
  expect((await messages).map(({ role, content }) => [role, content[0].text])).toEqual([
    ["assistant", "a"],
    ["user", expect.stringContaining("a.txt")],
    ["assistant", "b"],
    ["user", expect.stringContaining("b.txt")],
    ["user", expect.stringContaining("c.txt")],
  ]);
});
