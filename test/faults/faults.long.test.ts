import { join } from "node:path";
import { expect, test } from "vitest";
import { storm } from "./storm.js";

// For a long run: FAULTS=1000 FAULT_SEED=2 npm run test:long -- test/faults -t "faults lose"
const count = Number(process.env.FAULTS ?? 40);
const seed = Number(process.env.FAULT_SEED ?? 1);

test(`${count} faults lose nothing, double nothing and leave nothing streaming`, {
  timeout: 180_000 + count * 5000,
}, async () => {
  const { findings, ...run } = await storm({ seed, count });
  if (process.env.FAULTS) console.log(run);
  expect(findings, JSON.stringify(run)).toEqual([]);
  expect(run.completed).toBeGreaterThan(0);
});

test.each([
  ["lose", ["acknowledged but lost", "shown but not stored", "completed but short"]],
  ["double", ["doubled or changed"]],
])("the checker fails a hub that is made to %s text", { timeout: 180_000 }, async (HARM, expected) => {
  const brokenHub = { script: join(import.meta.dirname, "broken-hub.js"), env: { HARM } };
  const { findings } = await storm({ seed, count: 0, brokenHub });
  expect(findings.map((finding) => finding.split(":")[0])).toEqual(expect.arrayContaining(expected));
});
