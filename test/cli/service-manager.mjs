// Stands in for systemctl, loginctl and launchctl. It runs a unit's command as the real parser of that unit reads it,
// with none of its caller's variables.

import { execFileSync, spawn } from "node:child_process";
import { appendFileSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout } from "node:timers/promises";

const [program, ...args] = process.argv.slice(2);
const [verb, ...operands] = args.filter((arg) => !arg.startsWith("--"));
const { HOME } = process.env;
const file = (name) => join(HOME, "manager", name);
const nameIn = (text) => /waggle[-.](host|serve)/.exec(basename(text))?.[1];
const name = nameIn(operands.at(-1) ?? "");
appendFileSync(file("calls"), `${[program, ...args].join(" ")}\n`);

function fail(problem) {
  console.error(problem);
  process.exit(1);
}

function pid() {
  try {
    const id = Number(readFileSync(file(`${name}.pid`), "utf8"));
    // A container may leave a process that has ended in the table.
    return /\) [ZX] /.test(readFileSync(`/proc/${id}/stat`, "utf8")) ? 0 : id;
  } catch {
    return 0;
  }
}

async function stop() {
  const id = pid();
  if (id) process.kill(id);
  while (pid()) await setTimeout(20);
  rmSync(file(`${name}.pid`), { force: true });
}

function start([command, ...rest], env, logFile) {
  const log = openSync(logFile, "a");
  const child = spawn(command, rest, { env: { HOME, ...env }, cwd: "/", detached: true, stdio: ["ignore", log, log] });
  writeFileSync(file(`${name}.pid`), String(child.pid));
  child.unref();
}

function startUnit(path) {
  const env = { HOME, XDG_RUNTIME_DIR: file(""), PATH: process.env.PATH, SYSTEMD_LOG_LEVEL: "debug" };
  const dump = execFileSync("systemd-analyze", ["--user", "verify", path], { env, encoding: "utf8", stdio: "pipe" });
  const words = /Command Line: (.*)/.exec(dump)[1].match(/"(\\.|[^"])*"|\S+/g);
  const unquoted = (word) => word.replace(/^"|"$/g, "").replace(/\\(.)/g, (_, sign) => ({ n: "\n" })[sign] ?? sign);
  // systemd replaces variables only as it starts the command.
  const expanded = (word) => word.replace(/\$\$|\$\{\w+\}/g, (found) => (found === "$$" ? "$" : ""));
  const variables = [...dump.matchAll(/\t\tEnvironment: (\w+)=(.*?)\n(?=\t\t)/gs)].map((match) => match.slice(1));
  start(words.map(unquoted).map(expanded), Object.fromEntries(variables), file("log"));
}

function startPlist(path) {
  const script = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
  const job = execFileSync("/usr/bin/python3", ["-c", script], { input: readFileSync(path), encoding: "utf8" });
  writeFileSync(file("job.json"), job);
  const { ProgramArguments, EnvironmentVariables, StandardErrorPath } = JSON.parse(job);
  start(ProgramArguments, EnvironmentVariables, StandardErrorPath);
}

const actions = {
  "systemctl show": () => (existsSync(file("no-bus")) ? fail("Failed to connect to bus") : console.log(pid())),
  "systemctl daemon-reload"() {},
  "systemctl enable": () => writeFileSync(file(`${name}.enabled`), operands[0]),
  "systemctl disable": () => rmSync(file(`${name}.enabled`)),
  "systemctl stop": stop,
  "systemctl restart": () => stop().then(() => startUnit(readFileSync(file(`${name}.enabled`), "utf8"))),
  "loginctl enable-linger": () =>
    existsSync(file("no-linger")) ? fail("Access denied") : writeFileSync(file("linger"), ""),
  "loginctl show-user": () => console.log(existsSync(file("linger")) ? "yes" : "no"),
  "launchctl print": () => name && (pid() ? console.log(`\tpid = ${pid()}`) : fail("Could not find service")),
  "launchctl enable"() {},
  "launchctl bootstrap": () => (pid() ? fail("Bootstrap failed: 5: Input/output error") : startPlist(operands[1])),
  // The real one does not wait either.
  "launchctl bootout": () => process.kill(pid()),
};
if (program === "systemctl" && !args.includes("--user")) fail("only the user's manager may be asked");
await actions[`${program} ${verb}`]();
