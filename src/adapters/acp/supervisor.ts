// A program that stands between this package and what it starts: `supervisor.js OPTIONS`, which are JSON.
// It ends those processes when its parent's channel closes, which happens even if the parent is killed.

import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import { endProcessTree, TREE_VARIABLE } from "./process-tree.js";

/** Without a command, it supervises only the processes that its parent starts with `mark` as their `TREE_VARIABLE`. */
export interface SupervisorOptions {
  mark: string;
  command?: string;
  args?: readonly string[];
  /** A folder to remove if the parent goes first. */
  scratch?: string;
}

/** What the supervisor tells its parent. */
export type SupervisorEvent =
  | { type: "started"; pid: number }
  | { type: "failed"; code: string | undefined; message: string }
  | { type: "exited"; code: number | null; signal: string | null };

// Before the agent starts, so that no signal can end this process and leave that one.
for (const name of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(name, () => end());

const { mark, command, args = [], scratch }: SupervisorOptions = JSON.parse(process.argv[2] ?? "");
const env = { ...process.env, [TREE_VARIABLE]: mark };
const agent = command ? spawn(command, args, { stdio: "inherit", detached: true, windowsHide: true, env }) : undefined;
const pid = agent?.pid;
let isEnding = false;

function tell(event: SupervisorEvent): Promise<unknown> {
  return new Promise((resolve) => process.send?.(event, resolve));
}

async function end(event?: SupervisorEvent): Promise<void> {
  if (isEnding) return;
  isEnding = true;
  await Promise.all([event && tell(event), endProcessTree({ pid, mark })]);
  if (scratch && !process.connected) rmSync(scratch, { recursive: true, force: true });
  process.exit(0);
}

agent?.on("error", ({ code, message }: NodeJS.ErrnoException) => end({ type: "failed", code, message }));
agent?.on("exit", (code, signal) => end({ type: "exited", code, signal }));
if (pid) void tell({ type: "started", pid });
if (!process.connected) void end();
