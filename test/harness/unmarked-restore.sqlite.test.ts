import { cpSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { scratchFolder, testHub } from "../support/hub.js";
import { gate, served } from "./agent.js";

test("an agent's reads reveal a restore that looks like a move, so its queued prompt does not run again", async () => {
  const hub = await testHub();
  const [started, end] = [[], gate()];
  const { ask } = await served(hub, ({ text }) => started.push(text) && end.opened);
  const [running, queued] = [await ask("running"), await ask("queued")];
  await expect.poll(() => started).toEqual(["running"]);
  const backup = scratchFolder();
  await hub.stop();
  cpSync(hub.dataDir, backup, { recursive: true });
  await hub.start();
  end.open();
  await queued.reaches({ state: "completed" });

  await hub.stop();
  rmSync(hub.dataDir, { recursive: true });
  cpSync(backup, hub.dataDir, { recursive: true });
  await hub.start();
  for (const prompt of [running, queued]) await prompt.reaches({ state: "failed", stopReason: "restored" });
  await (await ask("next")).reaches({ state: "completed" });
  expect(started).toEqual(["running", "queued", "next"]);
});
