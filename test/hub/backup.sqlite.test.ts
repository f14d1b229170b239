import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder, testHub } from "../support/hub.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { hubProcess, startNode, WAGGLE } from "../support/process.js";

const backUp = (dataDir, ...file) => startNode([WAGGLE, "backup", "--data", dataDir, ...file]).exited;

test("a backup of a hub that is being written to restores as of one instant", async () => {
  const hub = await hubProcess({ args: ["--lease-seconds", "600"] });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  let acknowledged = "";
  const append = async () => {
    const chunk = `${acknowledged.length},`;
    expect((await agent.patch(reply, { body_append: chunk, body_from: acknowledged.length })).status).toBe(200);
    acknowledged += chunk;
  };
  await append();
  const before = acknowledged;

  const dataDir = join(scratchFolder(), "restored");
  const file = join(dataDir, "waggle.db");
  let result;
  const running = backUp(hub.dataDir, file).then((exit) => {
    result = exit;
  });
  while (!result) await append();
  await running;
  expect(result).toMatchObject({ code: 0, stdout: `${file}\n` });
  expect(statSync(file).mode & 0o777).toBe(0o600);

  const { body } = await (await testHub({ dataDir })).message(reply.conversationId, reply.replyId);
  expect(body.startsWith(before) && acknowledged.startsWith(body)).toBe(true);
});

test("keeps a backup in the data folder by default, and overwrites no file", async () => {
  const hub = await hubProcess();
  const { stdout } = await backUp(hub.dataDir);
  expect(stdout).toContain(join(hub.dataDir, "backups"));
  expect(await backUp(hub.dataDir, stdout.trim())).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("exists already"),
  });
  expect((await backUp(scratchFolder())).stderr).toContain("there is no SQLite store");
});

test("makes no backup of a store that has been emptied", async () => {
  const dataDir = scratchFolder();
  writeFileSync(join(dataDir, "waggle.db"), "");
  expect(await backUp(dataDir)).toMatchObject({ code: 1, stderr: expect.stringContaining("no SQLite store") });
});
