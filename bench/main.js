// `npm run bench`. docs/performance.md describes the workloads and the flags.

import { mkdirSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { DEFAULT_SIZE, SMOKE_SIZE, WORKLOADS } from "./plan.js";
import { describeSetup, format, markdown } from "./report.js";
import { benchFile } from "./rig/servers.js";
import { range } from "./rig/waiting.js";

const TMPFS = 0x01021994;

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1.");
  return Number(text);
}

const command = new Command("npm run bench --")
  .addArgument(new Argument("[workloads...]", "default: all but churn").choices(Object.keys(WORKLOADS)))
  .option("--only <names>", "the contenders, or the items of waits, with commas between", (text) => text.split(","))
  .option("--runs <count>", "how often to repeat each measurement", count)
  .option("--seconds <count>", "how long a timed workload lasts", count)
  .option("--replies <count>", "how many replies; for capacity, the first rung", count)
  .option("--viewers <count>", "how many viewers in fan-out, idle and canvas", count)
  .option("--rate <count>", "chunks a second in fan-out", count)
  .option("--smoke", "tiny sizes, which show only that everything runs")
  .option("--profile", "write CPU profiles of every Node process")
  .option("--scratch <folder>", "where servers keep their data; it must be on a disk", "/var/tmp")
  .parse();
const { only, smoke, profile, scratch, ...sizeFlags } = command.opts();
const names =
  command.args.length > 0 ? command.args : Object.keys(WORKLOADS).filter((name) => !WORKLOADS[name].onlyByName);

function contendersOf(name) {
  const { contenders = ["waggle"], others = [] } = WORKLOADS[name];
  return only?.filter((wanted) => contenders.includes(wanted) || others.includes(wanted)) ?? contenders;
}

const unknown = only?.find((wanted) => !names.flatMap(contendersOf).includes(wanted));
if (unknown !== undefined) command.error(`"${unknown}" takes part in none of: ${names.join(", ")}`);
if (statfsSync(scratch).type === TMPFS) command.error(`${scratch} is in memory, where fsync is free; give --scratch`);
// Exiting runs the handler that ends the present trial's processes.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

const output = benchFile(`../.cache/bench/${new Date().toISOString().replaceAll(":", "-")}`);
mkdirSync(output, { recursive: true });
const isResized = Boolean(smoke || sizeFlags.replies || sizeFlags.viewers || sizeFlags.rate);
const results = { setup: describeSetup(process.argv.slice(2)), isResized, workloads: {}, failures: [] };

async function measure(name, input) {
  const { rows } = results.workloads[name];
  try {
    const figures = await WORKLOADS[name].measure(input);
    for (const [row, values] of Object.entries(figures.rows ?? { [input.contender]: figures })) {
      rows[row] = [...(rows[row] ?? []), values];
      const cells = Object.entries(values).filter(([, value]) => Number.isFinite(value));
      console.log(`  ${row}: ${cells.map(([figure, value]) => `${figure} ${format(value)}`).join(", ")}`);
    }
  } catch (error) {
    results.failures.push(`${name}, ${input.contender}: ${error.message}`);
    console.log(`  FAILED ${results.failures.at(-1)}`);
    process.exitCode = 1;
  }
  writeFileSync(join(output, "results.json"), JSON.stringify(results, null, 2));
  writeFileSync(join(output, "results.md"), markdown(results));
}

for (const name of names.filter((each) => contendersOf(each).length > 0)) {
  const { title, size: own, together } = WORKLOADS[name];
  const size = { ...DEFAULT_SIZE, ...own, ...(smoke && SMOKE_SIZE), ...sizeFlags };
  const contenders = contendersOf(name);
  console.log(`${title} (${name}), ${Math.round(process.uptime())} s into the run`);
  results.workloads[name] = { size, rows: {} };
  // Contenders take turns, so that a noisy stretch falls on all of them.
  for (const _ of range(size.runs)) {
    for (const contender of together ? [contenders.join(" and ")] : contenders) {
      await measure(name, { ...size, contender, contenders, smoke, scratch, profile: profile && output });
    }
  }
}
console.log(`\n${markdown(results)}\nSaved in ${output}`);
