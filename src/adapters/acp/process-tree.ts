// Ends a process and all that it has started, also what has left its process group or lost its parent.

import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** A variable that an agent's descendants inherit. Its value names one start of one agent, and is no secret. */
export const TREE_VARIABLE = "ACP_PROCESS_TREE";

const TERM_GRACE_MS = 2000;
const KILL_GRACE_MS = 1000;
const CHECK_EVERY_MS = 20;

/** A value of `TREE_VARIABLE`, and the leader of the process group that was given it, if there is one. */
export interface ProcessTree {
  pid?: number;
  mark: string;
}

interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  startedAt: number;
}

/** Sends SIGTERM, and later SIGKILL to what is left. */
export async function endProcessTree(tree: ProcessTree): Promise<void> {
  const known = new Set<number>();
  const signalAll = (signal: NodeJS.Signals | 0): boolean => {
    const targets = process.platform === "linux" ? members(tree, known) : groupOf(tree);
    return targets.filter((target) => send(target, signal)).length > 0;
  };
  const repeat = async (signal: NodeJS.Signals | 0, forMs: number): Promise<void> => {
    const deadline = performance.now() + forMs;
    while (signalAll(signal) && performance.now() < deadline) await sleep(CHECK_EVERY_MS);
  };
  if (!signalAll("SIGTERM")) return;
  await repeat(0, TERM_GRACE_MS);
  await repeat("SIGKILL", KILL_GRACE_MS);
}

const groupOf = ({ pid }: ProcessTree): number[] => (pid ? [process.platform === "win32" ? pid : -pid] : []);

function send(target: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, signal);
  } catch {
    return false;
  }
}

/** The living members of a tree. `known` keeps those whose parent dies between two scans. */
function members({ pid: leader, mark }: ProcessTree, known: Set<number>): number[] {
  const since = entryOf(process.pid)?.startedAt ?? 0;
  const younger = readdirSync("/proc")
    .flatMap((name) => (/^\d+$/.test(name) && entryOf(Number(name))) || [])
    .filter(({ pid, startedAt }) => startedAt >= since && pid !== process.pid)
    .sort((a, b) => a.startedAt - b.startedAt || a.pid - b.pid);
  for (const { pid, parent, group } of younger) {
    if (known.has(pid)) continue;
    const isDescendant = group === leader || known.has(parent);
    if (isDescendant || readProc(pid, "environ").includes(`${TREE_VARIABLE}=${mark}`)) known.add(pid);
  }
  return younger.map(({ pid }) => pid).filter((pid) => known.has(pid));
}

function entryOf(pid: number): ProcessEntry | undefined {
  const stat = readProc(pid, "stat");
  // The fields of proc(5) from the third on. The second is a name, which may hold anything.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!stat || fields[0] === "Z") return undefined;
  return { pid, parent: Number(fields[1]), group: Number(fields[2]), startedAt: Number(fields[19]) };
}

/** Empty if the process has gone, or is another user's. */
function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    return "";
  }
}
