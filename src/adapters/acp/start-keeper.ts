import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { childEnvironment } from "../../harness/index.js";
import type { KeeperOrders } from "./keeper.js";
import { TREE_VARIABLE } from "./process-tree.js";

const KEEPER = fileURLToPath(new URL("./keeper.js", import.meta.url));

/** Detached, so that Ctrl-C reaches only this process, which can then end its replies in good order. */
export function startKeeper(orders: KeeperOrders, options: SpawnOptions): ChildProcess {
  return spawn(process.execPath, [KEEPER, JSON.stringify(orders)], { ...options, detached: true, windowsHide: true });
}

/** Any process that is started with `env`, and all that it starts, ends at `end()` or with this process. */
export function keepProcesses(): { env: Record<string, string>; end(): Promise<unknown> } {
  const mark = randomUUID();
  const keeper = startKeeper({ mark }, { env: childEnvironment(), stdio: ["ignore", "ignore", "ignore", "ipc"] });
  const exited = once(keeper, "exit");
  return {
    env: { [TREE_VARIABLE]: mark },
    end() {
      if (keeper.connected) keeper.disconnect();
      return exited;
    },
  };
}
