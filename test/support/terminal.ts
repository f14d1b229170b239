import { once } from "node:events";
import { connect, createServer } from "node:net";
import headless from "@xterm/headless";
import { onTestFinished } from "vitest";
import { generateAgentKeyPair, holdLease, shareTerminal, TerminalBridgeClient } from "waggle-harness";
import { createClient, setTerminalWidths } from "waggle-harness/client";
import WebSocket from "ws";
import { ADMIN_KEY, scratchFolder } from "./hub.js";
import { eventually } from "./process.js";

/** An enrolled agent that holds a lease. */
export async function leasedAgent(hub, name) {
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys, name);
  const register = async () => {
    const authority = await holdLease({ hubUrl: hub.url, agentId, keys, methods: ["session/prompt"] });
    onTestFinished(() => authority.stop());
    return authority;
  };
  return { agentId, keys, authority: await register(), register };
}

/** An agent that shares a plain `sh` with the prompt `sh> `, or with `shell: false` only what it writes. */
export async function sharingAgent(hub, { name, ...options } = {}) {
  const agent = await leasedAgent(hub, name);
  const heard = { input: "", sizes: [], errors: [] };
  const cwd = scratchFolder();
  const terminal = await shareTerminal({
    hubUrl: hub.url,
    keys: agent.keys,
    authority: agent.authority,
    shell: "/bin/sh",
    cwd,
    env: { PS1: "sh> ", ENV: undefined },
    onInput: (text) => {
      heard.input += text;
    },
    onResize: (size) => heard.sizes.push(size),
    onError: (error) => heard.errors.push(error),
    ...options,
  });
  onTestFinished(() => terminal.close());
  return { ...agent, terminal, heard, cwd };
}

export const bridgeUrlOf = (hub) => `${hub.url.replace("http", "ws")}/ws/terminal`;

/** A connected `TerminalBridgeClient` that announces nothing. */
export async function plainBridge(hub, { keys, authority }, options = {}) {
  const heard = { input: [], closes: [] };
  const client = new TerminalBridgeClient({
    bridgeUrl: bridgeUrlOf(hub),
    keys,
    lease: authority.currentLease(),
    onInput: (text) => heard.input.push(text),
    onClose: (close) => heard.closes.push(close),
    ...options,
  });
  onTestFinished(() => client.close());
  await client.connect();
  return { client, heard };
}

const KEPT_BYTES = 8 * 1024 * 1024;

/** A socket that has opened. `closed` gives its close code and reason, and `text` at least the last `KEPT_BYTES`. */
export async function rawSocket(url, options) {
  const socket = new WebSocket(url, options);
  onTestFinished(() => socket.terminate());
  const seen = { notices: [], chunks: [], bytes: 0 };
  let kept = 0;
  socket.on("message", (data, isBinary) => {
    if (!isBinary) return seen.notices.push(JSON.parse(data));
    seen.bytes += data.length;
    seen.chunks.push(data);
    for (kept += data.length; kept - seen.chunks[0].length > KEPT_BYTES; ) kept -= seen.chunks.shift().length;
  });
  const closed = new Promise((resolve) => socket.on("close", (code, text) => resolve({ code, reason: `${text}` })));
  await once(socket, "open");
  const screens = () => seen.notices.filter(({ type }) => type === "screen").length;
  return { socket, seen, closed, screens, text: () => Buffer.concat(seen.chunks).toString() };
}

export const ticketUrl = async (hub, agentId, mode, token) =>
  (await hub.api("POST", `/agents/${agentId}/terminal-sessions`, { mode }, token)).url;

/** A viewer on a bare socket that has had its first screen. */
export async function rawViewer(hub, agentId, mode, token) {
  const viewer = await rawSocket(await ticketUrl(hub, agentId, mode, token));
  await until(() => viewer.seen.bytes >= viewer.seen.notices.find(({ type }) => type === "screen")?.bytes);
  return viewer;
}

export const until = (condition) =>
  eventually(() => {
    if (!condition()) throw new Error(`still false: ${condition}`);
  });

/** An emulator, and plain ways to look at it. */
export function emulator({ cols = 80, rows = 24 } = {}) {
  const xterm = new headless.Terminal({ cols, rows, scrollback: 5000, allowProposedApi: true, logLevel: "off" });
  setTerminalWidths(xterm);
  const linesOf = (buffer) =>
    Array.from({ length: buffer.length }, (_, row) => buffer.getLine(row).translateToString(true).trimEnd());
  const text = (buffer = xterm.buffer.active) => linesOf(buffer).join("\n").trimEnd();
  return {
    xterm,
    text,
    write: (data) => new Promise((resolve) => xterm.write(data, resolve)),
    /** Everything that a person could tell apart, colours aside. */
    picture() {
      const { type, cursorX, cursorY } = xterm.buffer.active;
      return { type, cursorX, cursorY, text: text(), normal: text(xterm.buffer.normal), modes: xterm.modes };
    },
    shows: (pattern) =>
      eventually(() => {
        const isShown = typeof pattern === "string" ? text().includes(pattern) : pattern.test(text());
        if (!isShown) throw new Error(`${pattern} is not on the screen:\n${text().slice(-2000)}`);
        return text().match(pattern instanceof RegExp ? pattern : /$/);
      }),
  };
}

/** A viewer that uses the app client, with an emulator for its screen. */
export async function appViewer(hub, agentId, { token = ADMIN_KEY, getToken, mode = "control", ...options } = {}) {
  const screen = emulator();
  const counts = { screens: 0 };
  const client = createClient({ hubUrl: hub.url, ...(getToken ? { getToken } : { token }) });
  const session = await client.openTerminal({
    agentId,
    mode,
    onOutput(bytes, { isScreen }) {
      if (isScreen) counts.screens++;
      return screen.write(bytes);
    },
    onState: ({ cols, rows }) => screen.xterm.write("", () => screen.xterm.resize(cols, rows)),
    ...options,
  });
  onTestFinished(() => session.close());
  return { ...screen, session, counts };
}

/**
 * A TCP relay to the hub. `close` ends its connections, and `freeze` leaves its WebSockets open but silent for good.
 * After either, it refuses new connections until `mend`.
 */
export async function breakableLink(hub) {
  const { hostname, port } = new URL(hub.url);
  const [sockets, webSockets] = [new Set(), new Set()];
  let isDown = false;
  const server = createServer((near) => {
    if (isDown) return near.destroy();
    near.once("data", (head) => /^upgrade:/im.test(head) && webSockets.add(near).add(far));
    const far = connect(Number(port), hostname);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => to.destroy()).pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const goDown = (how) => {
    isDown = true;
    for (const socket of sockets) how(socket);
  };
  const close = () => goDown((socket) => socket.destroy());
  onTestFinished(() => {
    server.close();
    close();
  });
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close,
    freeze: () => goDown((socket) => (webSockets.has(socket) ? socket.unpipe().pause() : socket.destroy())),
    mend() {
      isDown = false;
    },
  };
}
