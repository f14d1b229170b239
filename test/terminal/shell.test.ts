import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { childEnvironment, generateAgentKeyPair, serveAgent } from "waggle-harness";
import { scratchFolder, testHub } from "../support/hub.js";
import { startNode } from "../support/process.js";
import { appViewer, rawViewer, sharingAgent, until } from "../support/terminal.js";

/** An orphan may stay a zombie in a container, which counts as gone. */
const isRunning = (pid) => /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).stdout);

async function shellPid({ session, shows }) {
  session.write('echo "pid=$$."\r');
  return (await shows(/pid=(\d+)\./))[1];
}

test("the shell has the user's environment, less the WAGGLE_ variables", async () => {
  vi.stubEnv("WAGGLE_ADMIN_KEY", "secret").stubEnv("USERS_OWN", "kept");
  onTestFinished(() => vi.unstubAllEnvs());
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { env: { ADDED: "added" } });
  const command = 'echo "<$WAGGLE_ADMIN_KEY|$USERS_OWN|$ADDED|$TERM>"';
  const viewer = await appViewer(hub, agentId);
  viewer.session.write(`${command}\r`);
  await viewer.shows("<|kept|added|xterm-256color>");
  expect((await terminal.run(command)).output).toBe("<|kept|added|xterm-256color>\n");
  expect(childEnvironment({ USERS_OWN: undefined })).not.toHaveProperty("USERS_OWN");
});

test("a shell that exits starts again at the next key, and gets that key", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub);
  const viewer = await appViewer(hub, agentId);
  terminal.input("exit 3\r");
  await viewer.shows("exited with code 3");
  for (const key of "echo $((6 * 7))\r") viewer.session.write(key);
  await viewer.shows(/new one\.\n.*echo \$.*42\nsh>$/s);
});

test("close ends a shell, even one that ignores the hang-up", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub);
  terminal.input("trap '' HUP\r");
  const viewer = await appViewer(hub, agentId);
  const pid = await shellPid(viewer);
  expect(isRunning(pid)).toBe(true);
  await terminal.close();
  expect(isRunning(pid)).toBe(false);
  await until(() => !viewer.session.state.online);
  await expect(terminal.run("true")).rejects.toThrow("closed");
});

test("no shell or command outlives an agent that is killed, even if another of its children does", async () => {
  const hub = await testHub();
  const { id, enrollToken } = await hub.api("POST", "/agents", { name: "doomed" });
  const script = `
    import { spawn } from "node:child_process";
    import { generateAgentKeyPair, serveAgent } from "waggle-harness";
    const [hubUrl, enrollToken] = process.argv.slice(1);
    const terminal = { shell: "/bin/sh", onInput: (keys) => keys === "!" && agent.terminal.run("echo run=$$.; sleep 600") };
    const agent = await serveAgent({ hubUrl, enrollToken, keys: generateAgentKeyPair(), terminal, onPrompt() {} });
    process.stdin.on("data", () => console.log("other=" + spawn("sleep", ["600"], { stdio: "ignore" }).pid + "."));
    console.log("ready");`;
  const agent = startNode(["--input-type=module", "-e", script, hub.url, enrollToken]);
  await agent.printed(/ready/);
  const viewer = await appViewer(hub, id);
  const pids = [await shellPid(viewer)];
  viewer.session.write("!");
  pids.push((await viewer.shows(/run=(\d+)\./))[1]);
  agent.child.stdin.write("\n");
  const [, other] = await agent.printed(/other=(\d+)\./);
  onTestFinished(() => void process.kill(Number(other)));
  await agent.kill();
  await expect.poll(() => pids.filter(isRunning)).toEqual([]);
});

test("serveAgent shares a terminal only when asked to", async () => {
  const hub = await testHub();
  const serve = async (terminal) => {
    const keys = generateAgentKeyPair();
    const agentId = await hub.addAgent(keys);
    const agent = await serveAgent({ hubUrl: hub.url, agentId, keys, terminal, onPrompt() {} });
    onTestFinished(() => agent.stop());
    return { agent, agentId };
  };
  await expect(appViewer(hub, (await serve(undefined)).agentId)).rejects.toThrow("shares no terminal");
  const { agent, agentId } = await serve({ shell: false });
  await agent.terminal.write("hello");
  await (await appViewer(hub, agentId)).shows("hello");
});

test("a long paste arrives whole while the program echoes it", async () => {
  const hub = await testHub();
  const paste = `${"蜂 ".repeat(20)}\n`.repeat(20_000);
  const args = [
    "-c",
    `stty raw -echo; echo ready; head -c ${Buffer.byteLength(paste)} | tee pasted; echo done; read a`,
  ];
  const { agentId, cwd } = await sharingAgent(hub, { args });
  const witness = await rawViewer(hub, agentId, "watch");
  await until(() => witness.text().includes("ready"));
  (await appViewer(hub, agentId, { onOutput() {} })).session.write(paste);
  await until(() => witness.text().endsWith("done\n"));
  expect(readFileSync(join(cwd, "pasted"), "utf8") === paste).toBe(true);
});

test("names what is wrong with its options", async () => {
  const hub = await testHub();
  const missing = join(scratchFolder(), "missing");
  await expect(sharingAgent(hub, { shell: missing })).rejects.toThrow("cannot be run");
  await expect(sharingAgent(hub, { cwd: missing })).rejects.toThrow("is not a folder");
  await expect(sharingAgent(hub, { size: { cols: 0, rows: 24 } })).rejects.toThrow("not 0 by 24");
  await expect(sharingAgent(hub, { authority: { currentLease: () => null } })).rejects.toThrow("no lease");
});

test("run shows a command, takes the controller's keys, and gives plain output and the exit code", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub);
  const viewer = await appViewer(hub, agentId);
  await viewer.shows("sh>");
  const running = terminal.run("printf '\\033[1mName%s\\033[0m ' ?; read name; echo \"hi $name\" >&2; exit 4");
  await viewer.shows("Name?");
  viewer.session.write("Ana\r");
  expect(await running).toEqual({ output: "Name? Ana\nhi Ana\n", exitCode: 4, truncated: false });
  await viewer.shows(/^agent\$ printf.*\nhi Ana\nsh>$/s);
});

test("run keeps the very end of the output, and says when it has dropped the start", async () => {
  const hub = await testHub();
  const { terminal } = await sharingAgent(hub, { shell: false });
  const results = await Promise.all(Array.from({ length: 10 }, () => terminal.run("seq 20000")));
  const expected = Array.from({ length: 20_000 }, (_, index) => `${index + 1}\n`).join("");
  expect(results.map(({ output }) => output === expected)).toEqual(Array(10).fill(true));
  const long = await terminal.run("seq 400000");
  expect([long.truncated, long.output.slice(-14)]).toEqual([true, "399999\n400000\n"]);
});

test("an abort ends a running command and withdraws a waiting one", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const viewer = await appViewer(hub, agentId);
  const [first, second] = [new AbortController(), new AbortController()];
  const running = terminal.run("sleep 600 & echo child=$!.; wait", { signal: first.signal });
  const waiting = terminal.run("echo never", { signal: second.signal });
  const [, pid] = await viewer.shows(/child=(\d+)\./);
  second.abort(new Error("withdrawn"));
  await expect(waiting).rejects.toThrow("withdrawn");
  first.abort(new Error("stopped"));
  await expect(running).rejects.toThrow("stopped");
  await expect.poll(() => isRunning(pid)).toBe(false);
  await terminal.run("echo next");
  await viewer.shows(/\nnext/);
  expect(viewer.text()).not.toContain("never");
});

test("an abort also ends a command's child that ignores the hang-up", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const viewer = await appViewer(hub, agentId);
  const stop = new AbortController();
  const running = terminal.run(`sh -c 'trap "" HUP; echo child=$$.; exec sleep 90'; true`, { signal: stop.signal });
  const [, pid] = await viewer.shows(/child=(\d+)\./);
  stop.abort(new Error("stopped"));
  await expect(running).rejects.toThrow("stopped");
  await expect.poll(() => isRunning(pid)).toBe(false);
});

test("neither a child process nor another program on a PTY inherits the shell's PTY", async () => {
  const hub = await testHub();
  const { terminal } = await sharingAgent(hub);
  // The side of a PTY that can type is always the device `/dev/ptmx`.
  const script = `
    const { fstatSync, statSync } = require("node:fs");
    const isMaster = (fd) => { try { return fstatSync(fd).rdev === statSync("/dev/ptmx").rdev; } catch {} };
    console.log(JSON.stringify(Array.from({ length: 1024 }, (_, fd) => fd).filter(isMaster)));`;
  expect(spawnSync(process.execPath, ["-e", script], { encoding: "utf8" }).stdout).toBe("[]\n");
  expect((await terminal.run(`"${process.execPath}" -e '${script}'`)).output).toBe("[]\n");
});

test("run's output stays after a clear, and the half-typed line comes back below it", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { size: { cols: 20, rows: 10 } });
  const viewer = await appViewer(hub, agentId);
  await viewer.shows("sh>");
  viewer.session.write("printf '\\033[H\\033[2J\\033[3J>'\r");
  await viewer.shows(/^>sh>$/);
  viewer.session.write("echo 0123456789abcdef");
  await viewer.shows("bcdef");
  await terminal.run("echo kept");
  await viewer.shows(/^agent\$ echo kept\nkept\n>sh> echo 0123456789\nabcdef$/);
  viewer.session.write("g\r");
  await viewer.shows(/\nabcdefg\n0123456789abcdefg\nsh>$/);
});

test.each([
  ["a full-screen program", "printf '\\033[?1049h%s' OPEN | tr A-Z a-z; read keys; printf '\\033[?1049l'"],
  ["a program that asks for a line", "sh -c 'echo OPEN | tr A-Z a-z; head -n 1 > typed'; keys=$(cat typed)"],
])("while %s is open, run leaves it its screen and keys, and is shown afterwards", async (_, program) => {
  const hub = await testHub();
  const { agentId, terminal, cwd } = await sharingAgent(hub);
  const viewer = await appViewer(hub, agentId);
  await viewer.shows("sh>");
  viewer.session.write(`${program}\r`);
  await viewer.shows("open");
  const before = viewer.picture();
  expect((await terminal.run("echo first")).output).toBe("first\n");
  const asking = terminal.run('printf "Name? "; touch asked; read name; echo "hi $name"');
  await until(() => existsSync(join(cwd, "asked")));
  expect(viewer.picture()).toEqual(before);

  viewer.session.write("mine\r");
  await viewer.shows(/agent\$ echo first\nfirst\nagent\$ printf.*\nName\?$/s);
  viewer.session.write("Ana\r");
  expect((await asking).output).toBe("Name? Ana\nhi Ana\n");
  viewer.session.write('echo "<$keys>"\r');
  await viewer.shows("<mine>");
});

test("a command that ends on the alternate screen does not leave the shell there", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub);
  const viewer = await appViewer(hub, agentId);
  await viewer.shows("sh>");
  await terminal.run("printf '\\033[?1049hcrashed'");
  await terminal.run("echo next");
  await viewer.shows(/\nnext\nsh>$/);
  expect(viewer.picture().type).toBe("normal");
});
