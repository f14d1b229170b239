import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { acpStage, askFor, toolText, update } from "./stage.js";

const call = (fields) => update("tool_call", { toolCallId: "t", title: "Do it", ...fields });
const change = (fields) => update("tool_call_update", { toolCallId: "t", ...fields });
const prints = (data) => change({ _meta: { terminal_output_delta: { terminal_id: "t", data } } });
const diffsOf = ({ parts }) => parts.flatMap(({ kind, data }) => (kind === "diff" ? data : []));

test("shows a command once, with the output that comes in pieces and its exit code", async () => {
  const { chat, cwd } = await acpStage();
  const rawInput = { command: "make", description: "Build it", cwd, timeout: 5 };
  const { parts, approvals } = await chat
    .start([
      askFor({ kind: "execute", title: "make", rawInput, content: toolText("Build it") }),
      prints("\u001b[31mone\n"),
      prints("two\n"),
      change({ status: "failed", rawOutput: "again", _meta: { terminal_exit: { exit_code: 3 } } }),
    ])
    .then(async (reply) => {
      await reply.answer("allow_once");
      return reply.ended();
    });
  expect(parts).toEqual([
    expect.objectContaining({
      kind: "execute",
      title: "Build it",
      command: "make",
      arguments: { command: "make", timeout: 5 },
    }),
    { type: "tool_output", tool_use_id: "t", text: "\u001b[31mone\ntwo\n" },
    { type: "tool_result", tool_use_id: "t", is_error: true, exit_code: 3 },
  ]);
  expect(approvals[0].detail).toBeUndefined();
});

test("takes the code fence off a result, unless the result goes on outside it", async () => {
  const { chat } = await acpStage();
  const results = {
    "```console\na\nb\n```": "a\nb",
    "````\n```js\nx\n```\n````\n": "```js\nx\n```",
    "```\n```": "",
    "```\na\n```\nand\n```\nb\n```": "```\na\n```\nand\n```\nb\n```",
    "```\nnever closed": "```\nnever closed",
  };
  const { parts } = await chat.ask(
    Object.keys(results).map((text) => call({ status: "completed", content: toolText(text) })),
  );
  expect(parts.flatMap(({ content }) => content ?? [])).toEqual(Object.values(results));
});

test("keeps the plan of a call whose request for permission leaves it out", async () => {
  const { chat, client } = await acpStage();
  const reply = await chat.start([
    call({ kind: "switch_mode", rawInput: { plan: "# Plan" } }),
    askFor({ rawInput: {} }),
  ]);
  await reply.asks();
  expect((await client.getMessage(chat.id, reply.replyId)).parts).toMatchObject([{ plan: "# Plan" }]);
});

test("numbers any excerpts of a file truly, before the edit is made and after", async () => {
  const { chat, cwd } = await acpStage();
  const hunk = fc.record({ gap: fc.nat(30), kept: fc.nat(2), removed: fc.nat(3), added: fc.nat(3) });
  const hunks = fc.array(
    hunk.filter(({ kept, removed, added }) => removed + added > 0 && kept + Math.min(removed, added) > 0),
    { minLength: 1, maxLength: 4 },
  );
  const property = fc.asyncProperty(hunks, fc.boolean(), async (shapes, isMade) => {
    let count = 0;
    const lines = (length) => Array.from({ length }, () => `<${count++}>`);
    const [before, after] = [[], []];
    const expected = shapes.map(({ gap, kept, removed, added }) => {
      const [between, context] = [lines(gap), lines(kept)];
      const [oldLines, newLines] = [removed, added].map((length) => [...lines(length), ...context]);
      const starts = { oldStart: before.length + gap + 1, newStart: after.length + gap + 1 };
      before.push(...between, ...oldLines);
      after.push(...between, ...newLines);
      return { path: "a.txt", oldText: oldLines.join("\n"), newText: newLines.join("\n"), ...starts };
    });
    writeFileSync(join(cwd, "a.txt"), (isMade ? after : before).join("\n"));
    const content = expected.map(({ path, oldText, newText }) => ({ type: "diff", path, oldText, newText }));
    expect(diffsOf(await chat.ask([call({ content })]))).toMatchObject(expected);
  });
  await fc.assert(property, { seed: 3, numRuns: 25 });
});

test("takes the agent's word for the line of an excerpt that the file has twice, and otherwise gives none", async () => {
  const { chat, cwd } = await acpStage();
  const path = join(cwd, "a.txt");
  writeFileSync(path, "same\n".repeat(20));
  const content = [{ type: "diff", path, oldText: "same", newText: "new" }];
  const edit = (line) => call({ status: "completed", content, locations: [{ path, line }] });
  expect(diffsOf(await chat.ask([edit(17), edit(undefined)])).map(({ oldStart }) => oldStart)).toEqual([17, undefined]);
});
