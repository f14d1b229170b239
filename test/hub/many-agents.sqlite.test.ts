import fc from "fast-check";
import { expect, test } from "vitest";
import { filesHolding } from "../support/files.js";
import { hubProcess } from "../support/process.js";
import { queryStore } from "../support/store.js";
import { writingCrowd } from "../support/writing-crowd.js";

const newHub = () => hubProcess({ args: ["--lease-seconds", "600"] });
const sharedRows = (hub) => queryStore(hub, 'select rows from "sharedLog"');

test("replies that many agents write at once are the same after a crash, and their patches may be repeated", async () => {
  const hub = await newHub();
  const { writers, append, connect } = await writingCrowd(hub, 20);
  const text = fc.oneof(
    { weight: 100, arbitrary: fc.string({ unit: "binary", maxLength: 8 }) },
    { weight: 1, arbitrary: fc.constant("长".repeat(3000)) },
  );
  const round = fc.array(text, { minLength: writers.length, maxLength: writers.length });
  let sharedAtCrashes = 0;
  for (const [seed, numRuns] of [3, 110, 30].entries()) {
    for (const texts of fc.sample(round, { seed, numRuns })) await append((index) => texts[index]);
    const before = await Promise.all(writers.map((writer) => writer.stored()));
    await hub.kill();
    sharedAtCrashes += (await sharedRows(hub)).length;
    await hub.start();
    await connect();
    for (const writer of writers) await writer.send(writer.patches.at(-1));
    const after = await Promise.all(writers.map((writer) => writer.stored()));
    expect(after).toEqual(before);
    expect(after.map(({ body }) => body)).toEqual(writers.map((writer) => writer.text));
  }
  expect(sharedAtCrashes).toBeGreaterThan(0);
});

test("a clear removes text that was stored together with other agents' text, and keeps theirs", async () => {
  const hub = await newHub();
  const { writers, append } = await writingCrowd(hub, 4);
  for (let round = 0; round < 10; round++) await append((index) => `secret-${index} `);
  const [secret, index] = JSON.stringify(await sharedRows(hub)).match(/secret-(\d)/);
  const [cleared] = writers.splice(index, 1);

  await hub.api("POST", `/conversations/${cleared.conversationId}/clear`, {});
  expect(filesHolding(hub.dataDir, secret)).toEqual([]);
  await hub.kill();
  await hub.start();
  for (const other of writers) expect((await other.stored()).body).toBe(other.text);
});

test("an agent whose replies cannot be read any more holds up no other agent's clear, and loses no patch", async () => {
  const hub = await newHub();
  const { writers, append } = await writingCrowd(hub, 4);
  for (let round = 0; round < 10; round++) await append((index) => `secret-${index} `);
  await hub.kill();
  const index = Number(JSON.stringify(await sharedRows(hub)).match(/secret-(\d)/)[1]);
  const [damaged, cleared] = [writers[index], writers.at(index - 1)];
  const rename = (id) =>
    queryStore(hub, `update messages set id = ${id} where "conversationId" = '${damaged.conversationId}'`);
  await rename("'lost' || id");
  await hub.start();
  await expect(damaged.stored()).rejects.toThrow("500");

  await hub.api("POST", `/conversations/${cleared.conversationId}/clear`, {});
  expect(filesHolding(hub.dataDir, cleared.patches[0].bodyAppend)).toEqual([]);
  await hub.kill();
  await rename("substr(id, 5)");
  await hub.start();
  expect((await damaged.stored()).body).toBe(damaged.text);
});
