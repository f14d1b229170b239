// Claude through `waggle run` and the hub. It needs `claude-agent-acp` on PATH, and Node 24: either the one that runs
// the tests, or the program that WAGGLE_TEST_NODE24 names.

import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { offlineStage } from "./offline-stage.js";

vi.setConfig({ testTimeout: 300_000 });

/** Claude in the mode in which it asks before it changes anything. */
const claudeStage = () =>
  offlineStage({
    args: ["claude"],
    node: process.env.WAGGLE_TEST_NODE24,
    home: { ".claude/settings.json": JSON.stringify({ permissions: { defaultMode: "default" } }) },
  });

const bash = (command, fields) => `Bash ${JSON.stringify({ command, description: "What it is for", ...fields })}`;

test("shows the true state of Claude's calls, and gives it a spreadsheet until the conversation is cleared", async () => {
  const { chat, client, cwd, homeFolder } = await claudeStage();
  const partsOf = async ({ replyId }) => (await client.getMessage(chat.id, replyId)).parts;

  const bytes = Buffer.from([0x50, 0x4b, 3, 4, 0, 0xff]);
  const attached = await chat.attach(new File([bytes], "budget 2027 ü.xlsx"));
  const copying = await chat.start(`CALL ${bash("cp $FILE copy.xlsx")}`, attached);
  await copying.asks();
  expect(await partsOf(copying)).toMatchObject([{ type: "tool_use", name: "Bash", state: "pending" }]);
  await copying.answer("allow_once");
  const [call, result] = (await copying.ended()).parts;
  expect([call.state, result.content]).toEqual(["completed", expect.stringContaining("no output")]);
  expect(readFileSync(join(cwd, "copy.xlsx"))).toEqual(bytes);

  const endless = await chat.start(`CALL ${bash("touch started; sleep 600")}`);
  await endless.answer("allow_once");
  await expect.poll(() => existsSync(join(cwd, "started"))).toBe(true);
  await expect.poll(() => partsOf(endless)).toMatchObject([{ state: "running" }]);
  await endless.stop();
  expect((await endless.ended()).parts[0].state).toBe("failed");

  const transcripts = () =>
    readdirSync(join(homeFolder, ".claude/projects"), { recursive: true }).filter((name) => name.endsWith(".jsonl"));
  const path = call.arguments.command.split(" ")[1];
  expect([existsSync(path), transcripts().length]).toEqual([true, 1]);
  await client.clearConversation(chat.id);
  await expect.poll(() => [existsSync(path), transcripts().length]).toEqual([false, 0]);
});

test("shows what Claude does when a background command wakes it, asks first, and can stop it", async () => {
  const { chat, cwd, run } = await claudeStage();
  async function wakeTo(command, gate) {
    const waiting = bash(`touch waiting; until [ -e ${gate} ]; do sleep 0.1; done`, { run_in_background: true });
    const prompted = await chat.start(`CALL ${waiting}\nLATER ${bash(command)}`);
    await prompted.answer("allow_once");
    expect((await prompted.ended()).state).toBe("completed");
    writeFileSync(join(cwd, gate), "");
    return chat.unprompted();
  }

  const woken = await wakeTo("touch later", "first");
  expect((await woken.asks()).title).toBe("touch later");
  expect(existsSync(join(cwd, "later"))).toBe(false);
  const queued = await chat.start("Are you there?");
  await woken.answer("allow_once");
  expect(await woken.ended()).toMatchObject({
    state: "completed",
    body: expect.stringMatching(/^The tool said/),
    parts: [{ state: "completed" }, { is_error: false }],
  });
  expect(existsSync(join(cwd, "later"))).toBe(true);
  expect(await queued.ended()).toMatchObject({ state: "completed", body: "Hello.", parts: [] });

  const stopped = await wakeTo("touch never", "second");
  await stopped.asks();
  await stopped.stop();
  expect(await stopped.ended()).toMatchObject({ state: "cancelled", approvals: [{ state: "cancelled" }] });
  expect((await chat.ask("And now?")).state).toBe("completed");
  expect(existsSync(join(cwd, "never"))).toBe(false);
  expect(await chat.messages()).toHaveLength(10);
  expect(run.output.stderr).toBe("");
});

test("shows the error of Claude's model to the operator alone", async () => {
  const { chat, run } = await claudeStage();
  for (const status of [400, 403]) {
    const reply = await chat.ask(`REFUSE ${status} organisation ${status} has no credit`);
    expect(reply.state).toBe("failed");
    expect(JSON.stringify(reply)).not.toContain("organisation");
    await expect.poll(() => run.output.stderr).toContain(`organisation ${status} has no credit`);
  }
});
