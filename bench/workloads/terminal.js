// The PTY is raw, so the bytes that a viewer gets are exactly those that the program wrote.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import WebSocket from "ws";
import { startChat } from "../chat/index.js";
import { latencyFigures, memoryMb, meter } from "../rig/figures.js";
import { newUser, post, startHub } from "../rig/hub.js";
import { Pacing } from "../rig/pacing.js";
import { benchFile, freePort, newFolder, program, startNode, startServer } from "../rig/servers.js";
import { gate, range, timed, until } from "../rig/waiting.js";

const TTYD_DATA = "0";
const KEY_GAP_MS = 2;

async function waggle(script, onOutput, givenHub) {
  const hub = givenHub ?? (await startHub());
  const { id: agentId, enrollToken } = await hub.admin.addAgent({ name: "terminal" });
  const args = [benchFile("servers/terminal-agent.js"), hub.url, enrollToken, join(newFolder(), "agent.key"), script];
  const agent = await startNode("agent", args);
  await until(async () => (await hub.admin.listAgents()).some(({ id, online }) => id === agentId && online));
  const { client } = await newUser(hub, agentId);
  const session = await client.openTerminal({ agentId, mode: "control", onOutput });
  await until(() => session.state.controlling);
  return { parts: { server: [hub], agent: [agent] }, agentId, type: (keys) => session.write(keys) };
}

async function ttyd(script, onOutput) {
  const port = await freePort();
  const flags = ["--writable", "--once", "--interface", "127.0.0.1", "--port", String(port)];
  const server = await startServer(program("ttyd"), [...flags, "sh", "-c", script], { port });
  const socket = new WebSocket(`${server.url}/ws`, "tty", { perMessageDeflate: false });
  socket.on("message", (frame) => frame[0] === TTYD_DATA.charCodeAt(0) && onOutput(frame.subarray(1)));
  await once(socket, "open");
  socket.send(JSON.stringify({ columns: 80, rows: 24 }));
  return { parts: { server: [server] }, type: (keys) => socket.send(TTYD_DATA + keys) };
}

/** Runs `command` on a terminal. What it prints goes to the answer's `onOutput`. */
async function openTerminal(contender, command, hub) {
  const ready = gate();
  let greeting = "";
  const terminal = {
    onOutput(bytes) {
      greeting += Buffer.from(bytes).toString();
      if (greeting.includes("READY")) ready.resolve();
    },
  };
  const script = `stty raw -echo; printf READY; ${command}`;
  const opened = await { waggle, ttyd }[contender](script, (bytes) => terminal.onOutput(bytes), hub);
  await ready;
  return Object.assign(terminal, opened);
}

const afterKey = (command) => `head -c 1 >/dev/null; ${command}; exec cat`;

export async function cat({ contender, megabytes }) {
  // Line by line, so that the load has no garbage to collect while it is timed.
  const [file, content] = [join(newFolder(), "text"), Buffer.alloc(megabytes * 1e6)];
  for (let at = 0; at < content.length; at += 80) content.write(`${`${at / 80} `.padEnd(78, "lorem ipsum ")}\r\n`, at);
  writeFileSync(file, content, { flush: true });
  const terminal = await openTerminal(contender, afterKey(`cat '${file}'`));
  const shown = gate();
  let position = 0;
  terminal.onOutput = (bytes) => {
    assert(content.subarray(position, position + bytes.length).equals(bytes), `wrong output after byte ${position}`);
    position += bytes.length;
    if (position === content.length) shown.resolve();
  };
  const readMeter = meter(terminal.parts);
  terminal.type("x");
  const ms = await timed(() => shown);
  return { "MB/s": content.length / 1000 / ms, ...readMeter() };
}

async function typeFor(terminal, seconds) {
  const latencies = [];
  for (const end = performance.now() + seconds * 1000; performance.now() < end; await pause(KEY_GAP_MS)) {
    const key = (latencies.length % 36).toString(36);
    const echoed = gate();
    terminal.onOutput = echoed.resolve;
    const start = performance.now();
    terminal.type(key);
    const bytes = await echoed;
    latencies.push(performance.now() - start);
    assert.equal(Buffer.from(bytes).toString(), key);
  }
  return latencyFigures(Float64Array.from(latencies));
}

export async function echo({ contender, seconds }) {
  const terminal = await openTerminal(contender, "exec cat");
  await typeFor(terminal, 1);
  const readMeter = meter(terminal.parts);
  return { ...(await typeFor(terminal, seconds)), ...readMeter() };
}

export async function busyEcho({ replies, seconds }) {
  const { parts, open } = await startChat("waggle");
  const terminal = await openTerminal("waggle", "exec cat", parts.server[0]);
  const pacing = new Pacing({ replies, seconds });
  const warm = gate();
  const chat = pacing.run(await open(pacing.viewers), parts, { onWarm: warm.resolve });
  const [beside, typed] = await Promise.all([chat, warm.then(() => typeFor(terminal, seconds))]);
  return { ...beside, ...typed, "chat p99 ms": beside["p99 ms"] };
}

/** `yes`, with one viewer that reads and one that has stopped reading. */
export async function flood({ seconds }) {
  const terminal = await openTerminal("waggle", afterKey("yes"));
  const [hub] = terminal.parts.server;
  const { token } = await newUser(hub, terminal.agentId);
  const { url } = await post(hub, token, `/agents/${terminal.agentId}/terminal-sessions`, { mode: "watch" });
  const stalled = new WebSocket(url);
  await once(stalled, "open");
  stalled.pause();
  const pattern = Buffer.alloc(1 << 24, "y\n");
  let position = 0;
  terminal.onOutput = (bytes) => {
    assert(pattern.subarray(position % 2, (position % 2) + bytes.length).equals(bytes), "wrong output");
    position += bytes.length;
  };
  const readMeter = meter(terminal.parts);
  terminal.type("x");
  const peaks = [];
  for (const _ of range(3)) peaks.push(await pause((seconds * 1000) / 3).then(() => memoryMb(hub.pid, "VmHWM")));
  const growth = peaks[2] / peaks[0];
  return { "MB/s": position / 1e6 / seconds, "peak MB after a third": peaks[0], growth, ...readMeter() };
}
