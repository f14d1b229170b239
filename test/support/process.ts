import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { onTestFinished, vi } from "vitest";
import { ADMIN_KEY, hubApi, scratchStore } from "./hub.js";
import { freePort } from "./services.js";

export const WAGGLE = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** Retries `check` until it stops throwing, and answers its result. */
export const eventually = (check, timeout = 30_000) => vi.waitFor(check, { timeout, interval: 10 });

export { freePort };

/** A child process that is killed with the test. `env` adds to this process's own. */
export function startProcess(command, args, { env, ...options } = {}) {
  const child = spawn(command, args, { env: { ...process.env, ...env }, ...options });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name]?.setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const exited = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
  const kill = (signal = "SIGKILL") => {
    child.kill(signal);
    return exited;
  };
  onTestFinished(() => kill());
  /** Waits until either stream has printed `pattern`, and answers the match. */
  const printed = (pattern) =>
    eventually(() => {
      const all = output.stdout + output.stderr;
      const match = all.match(pattern);
      if (!match) throw new Error(`${pattern} is not in: ${all}`);
      return match;
    });
  return { child, output, exited, kill, printed };
}

export const startNode = (args, options) => startProcess(process.execPath, args, options);

/** `waggle serve` in a process of its own. `start()` runs it again on the same port and store. */
export async function hubProcess({ args = [], env = {}, store, script = WAGGLE } = {}) {
  const { dataDir, databaseUrl } = store ?? (await scratchStore());
  const flags = ["--data", dataDir, ...(databaseUrl ? ["--database-url", databaseUrl] : []), ...args];
  // The hub picks its first port itself: one that was found free beforehand could go to another test meanwhile.
  let port = "0";
  const hub = {
    dataDir,
    databaseUrl,
    process: undefined,
    kill: (signal) => hub.process.kill(signal),
    async start() {
      hub.process = startNode([script, "serve", "--port", port, ...flags], {
        env: { WAGGLE_ADMIN_KEY: ADMIN_KEY, ...env },
      });
      [, port] = await hub.process.printed(/listening at http:\S+:(\d+),/);
    },
  };
  await hub.start();
  return Object.assign(hub, hubApi(`http://127.0.0.1:${port}`));
}
