// Starts servers inside a trial, which ends them all.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { freePort } from "../../test/support/free-port.js";
import { until } from "./waiting.js";

const INSTALL = {
  centrifugo: "go install github.com/centrifugal/centrifugo/v6@v6.9.1",
  "durable-streams-server": "cargo install durable-streams --version 0.1.5",
  ttyd: "micromamba install -c conda-forge ttyd",
  "redis-server": "apt-get install redis-server",
  cc: "apt-get install gcc",
};
const running = new Set();

export const benchFile = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const newFolder = () => mkdtempSync(join(tmpdir(), "data-"));

/** The name of a program that is on PATH. */
export function program(name) {
  if (spawnSync(name, ["--version"]).error) throw new Error(`${name} is not on PATH; install it: ${INSTALL[name]}`);
  return name;
}

/** Makes each fsync of a server take 5 ms longer. */
export function slowFsyncEnvironment() {
  const library = join(newFolder(), "slow-fsync.so");
  execFileSync(program("cc"), ["-shared", "-fPIC", "-o", library, benchFile("rig/slow-fsync.c")]);
  return { LD_PRELOAD: library };
}

export { freePort };

function accepts(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect").then(
    () => socket.destroy(),
    () => false,
  );
}

/** Starts a program and waits for its `port`, if it has one. The trial fails if it ends unasked. */
export async function startServer(command, args, { port, env } = {}) {
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  child.stderr.on("data", (text) => {
    log = (log + text).slice(-2000);
  });
  const server = {
    pid: child.pid,
    port,
    url: `http://127.0.0.1:${port}`,
    async stop(signal) {
      running.delete(server);
      child.kill(signal);
      await once(child, "exit");
    },
  };
  running.add(server);
  child.on("exit", (code, signal) => {
    if (running.delete(server)) throw new Error(`${command} ${args.join(" ")} ended (${signal ?? code}): ${log}`);
  });
  if (port) await until(() => accepts(port));
  return server;
}

/** Starts a Node script, profiled under `name` if the run asks for profiles. */
export function startNode(name, args, options) {
  const folder = process.env.BENCH_PROFILES;
  const file = `${name}-${options?.port ?? running.size}.cpuprofile`;
  const flags = folder ? ["--cpu-prof", `--cpu-prof-dir=${folder}`, `--cpu-prof-name=${file}`] : [];
  return startServer(process.execPath, [...flags, ...args], options);
}

/** Starts `servers/<name>.js`, whose arguments are a port, an empty folder and `args`. */
export async function startScript(name, ...args) {
  const port = await freePort();
  const script = benchFile(`servers/${name}.js`);
  const exitOnSignal = 'data:text/javascript,process.on("SIGTERM",()=>process.exit())';
  return startNode(name, ["--import", exitOnSignal, script, String(port), newFolder(), ...args], { port });
}

export const stopServers = () => Promise.all([...running].map((server) => server.stop()));

export async function importTypeScript(path) {
  const { tsImport } = await import("tsx/esm/api");
  return tsImport(benchFile(path), import.meta.url);
}

/** PostgreSQL and Redis, started as the tests start them. */
export const services = () => importTypeScript("../test/support/services.ts");
