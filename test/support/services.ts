// Starts PostgreSQL, Redis and nginx on free loopback ports, as root or as an ordinary user. The benchmark uses it
// too, so it imports nothing of the test runner.

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";
import { freePort } from "./free-port.js";

const run = promisify(execFile);
const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const START_MS = 60_000;

/** The password of the servers that are started here. */
export const PASSWORD = "a-password-that-only-tests-use";

export { freePort };

/** Debian keeps PostgreSQL's programs off PATH, and nginx off an ordinary user's. */
function searchPath() {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort((a, b) => b - a) : [];
  return [...versions.map((version) => join(DEBIAN_POSTGRES, version, "bin")), process.env.PATH, "/usr/sbin"].join(":");
}

/** A new folder, and the options that run a program in it. PostgreSQL refuses root, so root runs them as `nobody`. */
function spawnOptions() {
  const cwd = mkdtempSync(join(tmpdir(), "waggle-service-"));
  const place = { cwd, env: { PATH: searchPath(), LC_ALL: "C" } };
  if (process.getuid() !== 0) return place;
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"])));
  chownSync(cwd, uid, gid);
  return { ...place, uid, gid };
}

async function accepts(port) {
  const socket = connect(port, "127.0.0.1");
  await once(socket, "connect");
  socket.destroy();
}

/** Runs a server until `close()`. Between `stop()` and `start()` it keeps its port and its files. */
async function serve({ command, args, place, url, stopSignal = "SIGTERM", ready }) {
  let child = null;
  let ended = null;
  const stopAtExit = () => child.kill(stopSignal);
  const service = {
    url,
    pid: undefined,
    async start() {
      let output = "";
      let hasEnded = false;
      const note = (text) => {
        output = (output + text).slice(-2000);
      };
      child = spawn(command, args, { ...place, stdio: ["ignore", "pipe", "pipe"] }).on("error", note);
      for (const stream of [child.stdout, child.stderr]) stream.on("data", note);
      ended = new Promise((resolve) => child.on("close", resolve)).then(() => {
        hasEnded = true;
      });
      service.pid = child.pid;
      const deadline = Date.now() + START_MS;
      while (
        await ready().then(
          () => false,
          () => true,
        )
      ) {
        if (hasEnded || Date.now() > deadline) throw new Error(`${command} did not start: ${output}`);
        await pause(20);
      }
    },
    stop(signal = stopSignal) {
      child.kill(signal);
      return ended;
    },
    async close() {
      process.off("exit", stopAtExit);
      await service.stop();
      rmSync(place.cwd, { recursive: true, force: true });
    },
  };
  process.on("exit", stopAtExit);
  await service.start();
  return service;
}

/** A PostgreSQL server of its own. `settings` are server settings; `stop("SIGQUIT")` is a crash. */
export async function startPostgres(settings = {}) {
  const place = spawnOptions();
  const port = await freePort();
  writeFileSync(join(place.cwd, "password"), PASSWORD, { mode: 0o644 });
  await run("initdb", "-D data -U waggle -E UTF8 -A scram-sha-256 --pwfile password --no-sync".split(" "), place);
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "", ...settings };
  return serve({
    command: "postgres",
    args: ["-D", "data", ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)],
    place,
    url: `postgres://waggle:${PASSWORD}@127.0.0.1:${port}/postgres`,
    stopSignal: "SIGINT",
    ready: () => run("pg_isready", ["-h", "127.0.0.1", "-p", String(port), "-U", "waggle", "-d", "postgres"], place),
  });
}

/** A Redis server of its own, which stores nothing. */
export async function startRedis() {
  const port = await freePort();
  return serve({
    command: "redis-server",
    args: ["--bind", "127.0.0.1", "--port", String(port), "--save", "", "--requirepass", PASSWORD],
    place: spawnOptions(),
    url: `redis://:${PASSWORD}@127.0.0.1:${port}`,
    stopSignal: "SIGKILL",
    ready: () => accepts(port),
  });
}

/** nginx with `deploy/nginx.conf`, round-robin over the hubs at `nodeUrls`. It has no TLS and no access log. */
export async function startNginx(nodeUrls, wantedPort) {
  const place = spawnOptions();
  const port = wantedPort ?? (await freePort());
  const hosts = nodeUrls.map((url) => new URL(url).host);
  const site = readFileSync(new URL("../../deploy/nginx.conf", import.meta.url), "utf8")
    .replace(/^( +server )[\d.]+:\d+(.*\n)(?: +server .*\n)*/m, (_, head, tail) =>
      hosts.map((host) => head + host + tail).join(""),
    )
    .replace(/^( +listen ).*;/m, (_, head) => `${head}127.0.0.1:${port};`)
    .replace(/^ +(ssl_|access_log).*\n/gm, "");
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  const main = `daemon off; pid nginx.pid; error_log stderr; events { worker_connections 8192; }
    http { access_log off; ${folders.join(" ")} ${site} }`;
  writeFileSync(join(place.cwd, "nginx.conf"), main, { mode: 0o644 });
  return serve({
    command: "nginx",
    args: ["-p", place.cwd, "-c", "nginx.conf", "-e", "stderr"],
    place,
    url: `http://127.0.0.1:${port}`,
    ready: () => accepts(port),
  });
}

const given = (url) => url && { url, async close() {} };

/** The server that `WAGGLE_TEST_DATABASE_URL` names, whose user may create databases, or else a new one. */
export const somePostgres = async (settings) => given(process.env.WAGGLE_TEST_DATABASE_URL) || startPostgres(settings);

/** The server that `WAGGLE_TEST_REDIS_URL` names, or else a new one. */
export const someRedis = async () => given(process.env.WAGGLE_TEST_REDIS_URL) || startRedis();
