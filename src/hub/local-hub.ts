// What a hub leaves in its data folder, so that commands on the same machine need no flags.

import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import envPaths from "env-paths";
import { messageOf } from "../protocol/errors.js";
import { DiskReserve } from "./storage/disk-reserve.js";

/** Holds the admin key. */
export const ADMIN_KEY_FILE = "admin.key";

/** These hold the hub's address and its process id while it runs. */
const URL_FILE = "hub.url";
const PID_FILE = "hub.pid";

/** Holds `sqlite` or `postgres`: the database that the folder's latest hub used. */
export const STORE_FILE = "hub.store";

/** While this file exists, the next hub treats the store as restored. */
export const RESTORED_FILE = "restored";

/** The `waggle` folder in the user's data directory. */
export function defaultDataDir(): string {
  return envPaths("waggle", { suffix: "" }).data;
}

/** Makes a data folder, if it is missing, that only its owner can enter. */
export function makeDataDir(dataDir: string): void {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw new Error(`cannot use ${dataDir} as the data folder (${messageOf(cause)}); choose another with --data`, {
      cause,
    });
  }
}

/** The text of a one-line file in a data folder, if there is any. */
export function readLine(dataDir: string, name: string): string | undefined {
  const path = join(dataDir, name);
  return (existsSync(path) && readFileSync(path, "utf8").trim()) || undefined;
}

/** Replaces a one-line file in one step. Only its owner can read it. */
export function writeLine(dataDir: string, name: string, line: string): void {
  const path = join(dataDir, name);
  const draft = `${path}.${process.pid}`;
  new DiskReserve(dataDir).releaseMargin();
  writeFileSync(draft, `${line}\n`, { mode: 0o600, flush: true });
  renameSync(draft, path);
}

/** Whether a process of this user has this id. */
export function isOwnProcess(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Says where this process serves a data folder. Gives the function that takes it back. */
export function announceLocalHub(dataDir: string, url: string): () => void {
  writeLine(dataDir, PID_FILE, String(process.pid));
  writeLine(dataDir, URL_FILE, url);
  return () => {
    if (readLine(dataDir, URL_FILE) === url) for (const name of [URL_FILE, PID_FILE]) rmSync(join(dataDir, name));
  };
}

/** How to reach the hub that runs on a data folder. */
export function readLocalHub(dataDir: string): { url: string; adminKey: string } | undefined {
  const url = readLine(dataDir, URL_FILE);
  const adminKey = readLine(dataDir, ADMIN_KEY_FILE);
  // A hub that was killed leaves its address behind, and whoever listens there now must not get the admin key.
  return url && adminKey && isOwnProcess(Number(readLine(dataDir, PID_FILE))) ? { url, adminKey } : undefined;
}
