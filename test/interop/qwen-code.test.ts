// A real coding agent through `waggle run` and the hub. It needs `qwen`, `unshare` and `ip` on PATH.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { readCanvas } from "waggle-harness/client";
import { clientOf, conversationWith } from "../adapters/stage.js";
import { folderWith, waggleOn } from "../cli/waggle.js";
import { scratchFolder, testHub } from "../support/hub.js";

const OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
const QWEN = [...OFFLINE, process.execPath, fileURLToPath(new URL("./qwen-offline.mjs", import.meta.url)), "--acp"];
const SETTINGS = { privacy: { usageStatisticsEnabled: false }, general: { enableAutoUpdate: false } };

async function qwenStage() {
  const hub = await testHub();
  const cwd = scratchFolder();
  const waggle = waggleOn(hub.dataDir, { HOME: folderWith({ ".qwen/settings.json": JSON.stringify(SETTINGS) }) });
  const client = clientOf(hub.url);
  async function start() {
    const run = waggle.start(["run", "--start-seconds", "120", "--", ...QWEN, "--auth-type", "openai"], { cwd });
    onTestFinished(() => run.kill("SIGTERM"));
    const hasStarted = () => run.output.stdout.includes("#sign-in=") || run.child.exitCode !== null;
    await expect.poll(hasStarted, { timeout: 120_000 }).toBe(true);
    expect(run.output.stderr).toBe("");
    return run;
  }
  return { cwd, client, start };
}

test("drives Qwen Code: prompt, approval, a file, the canvas, Stop and a restart", { timeout: 300_000 }, async () => {
  const { cwd, client, start } = await qwenStage();
  const run = await start();
  const [{ id: agentId }] = await client.listAgents();
  const chat = await conversationWith(client, agentId);
  async function call(tool, input, kind, whileAsked) {
    const turn = await chat.start(`CALL ${tool} ${JSON.stringify(input)}`);
    const approval = await turn.asks();
    whileAsked?.(approval);
    const option = approval.options.find((offered) => offered.kind === kind);
    await client.answerApproval(chat.id, turn.replyId, approval.id, option.id);
    return turn.ended();
  }

  expect(await chat.ask("Remember #tagOne")).toMatchObject({ state: "completed", body: "Tags: #tagOne" });

  const file = join(cwd, "hello.txt");
  const writing = { file_path: file, content: "héllo\n" };
  await call("write_file", writing, "reject_once");
  const written = await call("write_file", writing, "allow_once", ({ options }) => {
    expect(options.map(({ kind }) => kind)).toContain("allow_always");
    expect(existsSync(file)).toBe(false);
  });
  expect(readFileSync(file, "utf8")).toBe("héllo\n");
  expect(written).toMatchObject({ state: "completed", body: expect.stringContaining("The tool said") });
  expect(written.parts).toMatchObject([
    { type: "tool_use", state: "completed" },
    { kind: "diff", data: { newText: "héllo\n" } },
  ]);

  // Qwen Code offers its model an MCP tool only after the model has searched for it.
  await chat.ask('CALL tool_search {"query": "canvas add_shape"}');
  await call("add_shape", { text: "Drawn by Qwen" }, "allow_once");
  const canvas = await client.openCanvas({ agentId, canvasId: chat.id });
  onTestFinished(() => canvas.close());
  await expect.poll(() => readCanvas(canvas.doc).shapes).toMatchObject([{ text: "Drawn by Qwen" }]);

  const endless = await chat.start("HANG");
  await endless.speaks();
  await endless.stop();
  expect(await endless.ended()).toMatchObject({ state: "cancelled", body: "This will take a while" });
  expect(await chat.ask("And #tagTwo")).toMatchObject({ state: "completed", body: "Tags: #tagOne,#tagTwo", parts: [] });

  expect(await run.kill("SIGINT")).toMatchObject({ code: 0, stderr: "" });
  await start();
  expect(await chat.ask("And #tagThree")).toMatchObject({ body: "Tags: #tagOne,#tagTwo,#tagThree", parts: [] });
});
