// A program that stands between this package and a coding agent: `keeper.js MARK COMMAND ARGS…`.
// It ends the agent's processes when its parent's channel closes, which happens even if the parent is killed.

import { spawn } from "node:child_process";
import { endProcessTree, TREE_VARIABLE } from "./process-tree.js";

/** What the keeper tells its parent. */
export type KeeperNews =
  | { type: "started"; pid: number }
  | { type: "failed"; code: string | undefined; message: string }
  | { type: "exited"; code: number | null; signal: string | null };

// Before the agent starts, so that no signal can end this process and leave that one.
for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, () => end());

const [mark = "", command = "", ...args] = process.argv.slice(2);
const agent = spawn(command, args, {
  stdio: "inherit",
  detached: true,
  windowsHide: true,
  env: { ...process.env, [TREE_VARIABLE]: mark },
});
const { pid } = agent;
let isEnding = false;

function tell(news: KeeperNews): Promise<unknown> {
  return new Promise((resolve) => process.send?.(news, resolve));
}

function end(news?: KeeperNews): void {
  if (isEnding) return;
  isEnding = true;
  void Promise.all([news && tell(news), pid && endProcessTree({ pid, mark })]).then(() => process.exit(0));
}

agent.on("error", ({ code, message }: NodeJS.ErrnoException) => end({ type: "failed", code, message }));
agent.on("exit", (code, signal) => end({ type: "exited", code, signal }));
if (pid) void tell({ type: "started", pid });
if (!process.connected) end();
