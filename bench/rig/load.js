// The load process of one trial.

import { stopServers } from "./servers.js";

const [file, name, input] = process.argv.slice(2);
let hasEnded = false;

async function end(outcome) {
  if (hasEnded) return;
  hasEnded = true;
  await new Promise((sent) => process.send(outcome, sent));
  // Node writes a CPU profile only at an orderly exit.
  if (process.env.BENCH_PROFILES) await stopServers();
  process.exit();
}

process.on("uncaughtException", (error) => end({ error: error?.stack ?? JSON.stringify(error) }));
process.on("disconnect", () => process.kill(-process.pid, "SIGKILL"));
const workload = await import(`../workloads/${file}.js`);
await end({ figures: await workload[name](JSON.parse(input)) });
