// What Waggle needs of systemd and of launchd.

import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** One service, as the system's service manager knows it. */
export interface Unit {
  path: string;
  /** A command that follows its log. */
  logCommand: string;
  /** The text of a unit that keeps this command running. */
  text(commandLine: string[], env: Record<string, string>): string;
  /** Fails if the service manager cannot be reached. */
  check(): Promise<void>;
  /** Starts it anew from its file, now and from now on. */
  start(): Promise<void>;
  /** Stops it for good, and removes its file. */
  remove(): Promise<void>;
  /** Its process, if it has one. */
  pid(): Promise<number | undefined>;
  /** A sentence on when it runs. */
  lifetime(): Promise<string>;
}

/** Runs one of the service manager's programs, and gives its output. */
export async function control(program: string, ...args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)(program, args)).stdout.trim();
  } catch (cause) {
    const { code, stderr } = cause as { code?: string; stderr?: string };
    if (code === "ENOENT") throw new Error(`${program} was not found`, { cause });
    throw new Error(`"${program} ${args.join(" ")}" failed: ${stderr?.trim() || `exit code ${code}`}`, { cause });
  }
}
