// Runs one measurement in a new process group, which holds the load and every server that it starts.

import { fork } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";

const LOAD = new URL("./load.js", import.meta.url);

/** Calls the export `name` of `workloads/<file>.js` with `input`, and answers its figures. */
export async function trial(file, name, input) {
  const folder = mkdtempSync(join(input.scratch, "waggle-bench-"));
  // PostgreSQL runs as another user when the benchmark runs as root.
  chmodSync(folder, 0o755);
  const profiles = input.profile && join(input.profile, `${name}-${input.contender}-${Date.now()}`);
  if (profiles) mkdirSync(profiles, { recursive: true });
  const inherited = Object.entries(process.env).filter(([key]) => !key.startsWith("WAGGLE_"));
  const child = fork(LOAD, [file, name, JSON.stringify(input)], {
    detached: true,
    env: { ...Object.fromEntries(inherited), TMPDIR: folder, BENCH_PROFILES: profiles ?? "" },
    execArgv: profiles ? ["--cpu-prof", `--cpu-prof-dir=${profiles}`, "--cpu-prof-name=load.cpuprofile"] : [],
  });
  const clear = () => {
    try {
      process.kill(-child.pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  };
  process.on("exit", clear);
  let outcome = { error: "the load process ended without a result" };
  child.on("message", (message) => {
    outcome = message;
    if (!profiles) child.kill("SIGKILL");
  });
  const patience = input.patience + (input.seconds ?? 0);
  const timer = setTimeout(() => {
    outcome = { error: `no result within ${patience} s`, timedOut: true };
    child.kill("SIGKILL");
  }, patience * 1000);
  await once(child, "exit");
  clearTimeout(timer);
  process.off("exit", clear);
  clear();
  if (outcome.error) throw Object.assign(new Error(outcome.error), { timedOut: outcome.timedOut });
  return outcome.figures;
}
