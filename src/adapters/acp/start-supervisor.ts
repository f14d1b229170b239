import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { childEnvironment } from "../../harness/index.js";
import { TREE_VARIABLE } from "./process-tree.js";
import type { SupervisorOptions } from "./supervisor.js";

const SUPERVISOR = fileURLToPath(new URL("./supervisor.js", import.meta.url));

/** Detached, so that Ctrl-C reaches only this process, which can then end its replies in good order. */
export function startSupervisor(settings: SupervisorOptions, options: SpawnOptions): ChildProcess {
  return spawn(process.execPath, [SUPERVISOR, JSON.stringify(settings)], {
    ...options,
    detached: true,
    windowsHide: true,
  });
}

/**
 * Any process that is started with `env`, and all that it starts, ends at `end()` or with this process, even if that is
 * killed. The folder `scratch` is then removed.
 */
export function superviseProcesses(scratch?: string): { env: Record<string, string>; end(): Promise<unknown> } {
  const mark = randomUUID();
  const supervisor = startSupervisor(
    { mark, scratch },
    { env: childEnvironment(), stdio: ["ignore", "ignore", "ignore", "ipc"] },
  );
  const exited = once(supervisor, "exit");
  return {
    env: { [TREE_VARIABLE]: mark },
    end() {
      if (supervisor.connected) supervisor.disconnect();
      return exited;
    },
  };
}
