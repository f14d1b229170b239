import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

export const INSTALL_MS = 20 * 60_000;

// What `npm run` adds would make the inner npm act on this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local)/.test(name)),
);

export const npm = (args, cwd) => promisify(execFile)("npm", args, { cwd, env, maxBuffer: 1 << 26 });

/** Builds this checkout's tarball in an empty folder, and answers its path. */
export async function pack(folder) {
  await npm(["pack", "--pack-destination", folder]);
  return join(folder, readdirSync(folder)[0]);
}

export function emptyProject(folder, manifest = {}) {
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module", ...manifest }));
  return folder;
}
