// Qwen Code through `waggle run` and the hub. It needs `qwen` on PATH.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readCanvas } from "waggle-harness/client";
import { offlineStage } from "./offline-stage.js";

const SETTINGS = { privacy: { usageStatisticsEnabled: false }, general: { enableAutoUpdate: false } };

test("drives Qwen Code: prompt, approval, a file, the canvas, Stop and a restart", { timeout: 300_000 }, async () => {
  const { cwd, client, start, run, agentId, chat } = await offlineStage({
    args: ["qwen", "--acp", "--auth-type", "openai"],
    home: { ".qwen/settings.json": JSON.stringify(SETTINGS) },
  });
  async function call(tool, input, kind, whileAsked) {
    const reply = await chat.start(`CALL ${tool} ${JSON.stringify(input)}`);
    const approval = await reply.asks();
    whileAsked?.(approval);
    await reply.answer(kind);
    return reply.ended();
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

  const sheet = await chat.attach(new File([Uint8Array.of(0x50, 0x4b, 0, 1)], "budget #tagSheet.xlsx"));
  expect(await chat.ask("Look", sheet)).toMatchObject({
    state: "completed",
    body: expect.stringContaining("#tagSheet"),
  });
});
