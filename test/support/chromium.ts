import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** Starts the Chromium on PATH, or the one that `CHROMIUM` names, with its own network traffic switched off. */
export function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"];
  return chromium.launch({ executablePath, args: ["--no-first-run", ...quiet.map((name) => `--disable-${name}`)] });
}
