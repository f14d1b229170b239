import { expect, test } from "vitest";
import { messageBlocks, outputLines, redrawn, toolInput } from "waggle-harness/client";

const OUTPUT = { type: "tool_result", tool_use_id: "t", content: "so far" };
const options = [
  { id: "yes", label: "Allow", kind: "allow_once" },
  { id: "no", label: "Deny", kind: "reject_once" },
];
const APPROVALS = {
  none: [],
  pending: [{ state: "pending" }],
  cancelled: [{ state: "cancelled" }],
  allowed: [{ state: "answered", optionId: "yes" }],
  denied: [{ state: "answered", optionId: "no" }],
};

function reply(state, callState, results, approval = "none") {
  const parts = [{ type: "tool_use", id: "t", name: "run", state: callState }, ...results];
  const asked = { id: "a", title: "Run?", toolUseId: "t", options, bodyOffset: 0, partCount: 1 };
  const approvals = APPROVALS[approval].map((answer) => ({ ...asked, ...answer }));
  return { state, body: "", parts, partOffsets: parts.map(() => 0), approvals };
}

test.each([
  ["streaming", "pending", [OUTPUT], "pending", "waiting"],
  ["streaming", undefined, [OUTPUT], "pending", "waiting"],
  ["streaming", "pending", [OUTPUT], "none", "pending"],
  ["streaming", "running", [OUTPUT], "allowed", "running"],
  ["streaming", "running", [], "denied", "denied"],
  ["streaming", undefined, [], "none", "running"],
  ["streaming", undefined, [OUTPUT], "none", "completed"],
  ["streaming", "running", [{ ...OUTPUT, is_error: true }], "none", "failed"],
  ["cancelled", "running", [OUTPUT], "none", "unfinished"],
  ["cancelled", undefined, [OUTPUT], "cancelled", "unfinished"],
  ["cancelled", "completed", [], "none", "completed"],
  ["failed", "running", [OUTPUT], "allowed", "unfinished"],
  ["completed", "running", [OUTPUT], "none", "completed"],
  ["completed", "running", [], "none", "unfinished"],
  ["completed", "pending", [OUTPUT], "denied", "denied"],
  ["completed", "failed", [], "denied", "denied"],
  ["refused", "failed", [{ ...OUTPUT, is_error: true }], "denied", "denied"],
  ["completed", "failed", [], "allowed", "failed"],
  ["completed", "completed", [{ ...OUTPUT, exit_code: 2 }], "none", "failed"],
  ["completed", "completed", [{ ...OUTPUT, exit_code: 0 }], "none", "completed"],
  ["streaming", "interrupted", [{ ...OUTPUT, is_error: true }], "allowed", "unfinished"],
])("in a %s reply, a %s call with results %j and approval %s is %s", (state, callState, results, approval, shown) => {
  const [{ tool }] = messageBlocks(reply(state, callState, results, approval));
  expect([tool.state, tool.resultIndex]).toEqual([shown, results.length > 0 ? 1 : undefined]);
});

test("a call's state follows its reply's end, although no part changes", () => {
  const message = reply("streaming", "running", [OUTPUT]);
  expect(messageBlocks(message)[0].tool.state).toBe("running");
  expect(messageBlocks({ ...message, state: "failed" })[0].tool.state).toBe("unfinished");
});

test("of several calls with one id, an approval is for the last one before it", () => {
  const message = reply("streaming", "completed", Array(2).fill({ type: "tool_use", id: "t" }), "pending");
  message.approvals[0].partCount = 2;
  const seen = messageBlocks(message).map(({ tool, callIndex }) => tool?.state ?? callIndex);
  expect(seen).toEqual(["completed", "waiting", 1, "running"]);
});

test("a file's new content is shown unless its diff shows just that", () => {
  const diff = { type: "custom", kind: "diff", data: { path: "a", newText: "# rm x\n" } };
  expect(toolInput({ arguments: { content: "# rm x\n" } }, [diff]).rest).toBeUndefined();
  expect(toolInput({ arguments: { content: "rm x" } }, [diff]).rest).toEqual({ content: "rm x" });
});

test.each([
  ["goes up and prints again", "top\na 1%\nb 1%\n\x1b[2Aa 50%\nb 50%\n\x1b[2Fa ok\nb ok\n", "top|a ok|b ok"],
  ["erases each line", "top\na\nb\n\x1b[2K\x1b[1A\x1b[2K\x1b[A\x1b[2Kc\nd\n", "top|c|d"],
  ["changes one line and comes back", "a 1%\nb 1%\n\x1b[2A\x1b[2K\ra ok\r\x1b[2Bend", "a ok|b 1%|end"],
  ["erases all below", "top\na\nb\n\x1b[2A\x1b[Jok\x1b[J\n", "top|ok"],
  ["moves past both ends", "a\n\x1b[99Ab\x1b[999999999Bc", "b|c"],
])("progress that %s shows each line once", (_, output, expected) => {
  const lines = outputLines([{ content: redrawn(output) }]);
  expect(lines.map(([span]) => span?.content).join("|")).toBe(expected);
});
