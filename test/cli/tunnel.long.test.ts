// The tunnel programs here are stand-ins, which print what the real ones do.

import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { join as commandLine } from "shlex";
import { expect, test } from "vitest";
import { SCRIPTED_AGENT } from "../adapters/stage.js";
import { hubApi, scratchFolder, testHub } from "../support/hub.js";
import { expectFailure, waggleOn } from "./waggle.js";

const TAILSCALE = `Available within your tailnet:

https://laptop.tail1234.ts.net/
|-- proxy http://127.0.0.1:7420

Press Ctrl+C to exit.`;

const CLOUDFLARED = `INF Thank you for trying Cloudflare Tunnel. See https://www.cloudflare.com/website-terms/
INF Requesting new quick Tunnel on trycloudflare.com...
INF |  Your quick Tunnel has been created! Visit it at (it may take some time to be reachable):  |
INF |  https://run-number-RUN.trycloudflare.com                                                  |`;

/** A folder for PATH with a program that prints `text`, and then exits with `code` or, without one, stays. */
function standIn(name, text, code) {
  const folder = scratchFolder();
  const log = join(folder, "runs");
  const script = `#!${process.execPath}
const fs = require("node:fs");
fs.appendFileSync(${JSON.stringify(log)}, JSON.stringify({ pid: process.pid, args: process.argv.slice(2), key: process.env.WAGGLE_ADMIN_KEY }) + "\\n");
const run = fs.readFileSync(${JSON.stringify(log)}, "utf8").trim().split("\\n").length;
console.${name === "tailscale" ? "log" : "error"}(${JSON.stringify(text)}.replace("RUN", run));
${code === undefined ? "setInterval(() => {}, 1000);" : `process.exitCode = ${code};`}`;
  writeFileSync(join(folder, name), script);
  chmodSync(join(folder, name), 0o755);
  const runs = () => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n").map(JSON.parse) : []);
  const uninstall = () => rmSync(join(folder, name));
  return {
    runs,
    uninstall,
    waggle: waggleOn(scratchFolder(), { PATH: folder, WAGGLE_PORT: "0", WAGGLE_LOG_LEVEL: "warn" }),
  };
}

const isRunning = (pid) => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));

const statusAt = async (url, host) =>
  (await hubApi(url).call("GET", "/healthz", { headers: { origin: `https://${host}` } })).status;

test.each(["SIGTERM", "SIGKILL"])("tailscale's address is the hub's, and %s to the hub ends it", async (signal) => {
  const { waggle, runs } = standIn("tailscale", TAILSCALE);
  const hub = waggle.start(["serve", "--tunnel", "Tailscale"], { env: { WAGGLE_ADMIN_KEY: "a-key-that-stays-here" } });
  const [, url] = await hub.printed(/listening at (http:[^,]+),/);
  await hub.printed("waggle link");
  expect(runs()).toEqual([{ pid: expect.any(Number), args: ["serve", new URL(url).port] }]);
  expect(await statusAt(url, "laptop.tail1234.ts.net")).toBe(200);
  expect((await waggle.run(["link"])).stdout).toMatch(/https:\/\/laptop\.tail1234\.ts\.net\/#sign-in=.*█/s);
  expect(hub.output.stdout).not.toContain("#sign-in");
  await hub.kill(signal);
  await expect.poll(() => isRunning(runs()[0].pid)).toBe(false);
});

test("a Cloudflare tunnel comes with a warning and a QR code, and is started again at a new address", async () => {
  const { waggle, runs } = standIn("cloudflared", CLOUDFLARED);
  const hub = waggle.onTerminal(["serve", "--tunnel", "cloudflare"]);
  for (const text of ["is public", "sees all traffic", "changes at each start", "█"]) await hub.shows(text);
  await hub.shows("https://run-number-1.trycloudflare.com/#sign-in=");
  const [{ pid, args }] = runs();
  expect(args).toEqual(["tunnel", "--url", expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/)]);

  process.kill(pid, "SIGKILL");
  await hub.shows("https://run-number-2.trycloudflare.com/#sign-in=");
  const statuses = [1, 2].map((run) => statusAt(args[2], `run-number-${run}.trycloudflare.com`));
  expect(await Promise.all(statuses)).toEqual([403, 200]);
  hub.type("\x03");
  expect([await hub.exited, isRunning(runs()[1].pid)]).toEqual([0, false]);
});

test.each([
  ["tailscale", "other", "", 0, /tailscale is not on PATH; install it/],
  ["tailscale", "tailscale", "Logged out.", 1, /logged out.*tailscale up/],
  [
    "tailscale",
    "tailscale",
    "Serve is not enabled on your tailnet.\nTo enable, visit:\n\n    https://login.tailscale.com/f/serve?node=n1",
    undefined,
    /enable it at https:\/\/login\.tailscale\.com\/f\/serve\?node=n1/,
  ],
  [
    "cloudflare",
    "cloudflared",
    'failed to request quick Tunnel: Post "https://api.trycloudflare.com/tunnel": no such host',
    1,
    /cloudflared ended without giving an address: .*no such host/,
  ],
  ["ngrok", "other", "", 0, /Use tailscale or cloudflare/],
])("--tunnel %s fails in one line when %s says %j", async (name, program, text, code, cause) => {
  const { waggle, runs } = standIn(program, text, code);
  expectFailure(await waggle.run(["serve", "--tunnel", name]), cause);
  expect(runs().filter(({ pid }) => isRunning(pid))).toEqual([]);
});

const AGENT = ["--", process.execPath, SCRIPTED_AGENT];

test("Ctrl-C ends a command whose tunnel has no address yet", async () => {
  const { waggle, runs } = standIn("tailscale", "");
  const hub = waggle.start(["demo", "--tunnel", "tailscale"]);
  await expect.poll(runs).toHaveLength(1);
  expectFailure(await hub.kill("SIGINT"), /interrupted before tailscale gave an address/);
  expect(isRunning(runs()[0].pid)).toBe(false);
});

test("refuses a tunnel that could not reach its hub", async () => {
  const { waggle, runs } = standIn("tailscale", TAILSCALE);
  const tunnel = ["--tunnel", "tailscale"];
  const remote = ["--hub", (await testHub()).url];
  expectFailure(await waggle.run(["run", ...remote, ...tunnel, ...AGENT]), /is for the command that runs the hub/);
  expectFailure(await waggle.run(["serve", "--host", "127.0.0.2", ...tunnel]), /reaches only 127\.0\.0\.1/);
  expect(runs()).toEqual([]);
});

test("a host's sign-in link leads through its tunnel, which ends with it", async () => {
  const { waggle, runs } = standIn("tailscale", TAILSCALE);
  const agent = `scripted=${commandLine(AGENT.slice(1))}`;
  const host = waggle.start(["host", scratchFolder(), "--agent", agent, "--tunnel", "tailscale"]);
  await host.printed("https://laptop.tail1234.ts.net/#sign-in=");
  await host.kill("SIGINT");
  await expect.poll(() => isRunning(runs()[0].pid)).toBe(false);
});

test("a run that takes over the hub starts its tunnel, and hosts it even if that fails", async () => {
  const { waggle, uninstall } = standIn("cloudflared", CLOUDFLARED);
  async function online(...flags) {
    const run = waggle.start(["run", ...flags, ...AGENT], { cwd: scratchFolder() });
    await run.printed("#sign-in=");
    return run;
  }
  const [first, second] = [await online("--tunnel", "cloudflare"), await online()];
  await first.kill("SIGINT");
  await second.printed(/run-number-2.*hosts it now.*waggle link/s);
  const third = await online();
  uninstall();
  await second.kill("SIGINT");
  await third.printed("hosts it now");
  expect(third.output.stderr).toMatch(/cloudflared is not on PATH.*without its tunnel/);
});
