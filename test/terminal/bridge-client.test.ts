import { once } from "node:events";
import { readFileSync } from "node:fs";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import {
  createTerminalAgentAuth,
  TerminalBridgeClient,
  terminalAgentAuthSigningMessage,
  terminalAgentWebSocketUrl,
} from "waggle-harness";
import { WebSocketServer } from "ws";
import { freePort } from "../support/process.js";

const vectors = JSON.parse(readFileSync(new URL("../fixtures/vectors.json", import.meta.url), "utf8"));
const { lease, timestamp, nonce, frame, signedText } = vectors.terminalAuth;
const bytes = (base64) => new Uint8Array(Buffer.from(base64, "base64"));
const keys = { publicKey: bytes(vectors.keys.publicKey), privateKey: bytes(vectors.keys.privateKey) };

afterEach(() => vi.useRealTimers());

/** A client on a socket that has the four methods of `TerminalSocket`, and knows only their three events. */
function onInjectedSocket(options = {}) {
  const listeners = { open: [], message: [], error: [] };
  const socket = {
    sent: [],
    closes: 0,
    send: (data) => socket.sent.push(data),
    close: () => socket.closes++,
    on: (event, listener) => listeners[event].push(listener),
    once: (event, listener) => listeners[event].push(listener),
  };
  const socketFactory = vi.fn(() => socket);
  const fixed = { now: () => timestamp * 1000 + 999, nonce: () => nonce };
  const client = new TerminalBridgeClient({
    bridgeUrl: "ws://bridge",
    keys,
    lease,
    socketFactory,
    ...fixed,
    ...options,
  });
  const emit = (event, value) => listeners[event].map((listener) => listener(value));
  return { client, socket, socketFactory, emit };
}

test("builds the signed text and the frame of the vectors", () => {
  expect(terminalAgentAuthSigningMessage({ ...lease, publicKey: frame.public_key, timestamp, nonce })).toBe(signedText);
  expect(createTerminalAgentAuth({ lease, keys, timestamp, nonce })).toStrictEqual(frame);
});

test("signs with the present time and a new UUID unless told otherwise", () => {
  vi.useFakeTimers({ now: 1_800_000_000_500 });
  const [first, second] = [1, 2].map(() => createTerminalAgentAuth({ lease, keys }));
  expect(first.timestamp).toBe(1_800_000_000);
  expect(first.nonce).toMatch(/^[\da-f-]{36}$/);
  expect(first.nonce).not.toBe(second.nonce);
});

test("refuses an incomplete lease, an epoch that is no positive integer, and a short key", () => {
  for (const name of Object.keys(lease)) {
    expect(() => createTerminalAgentAuth({ keys, lease: { ...lease, [name]: "" } })).toThrow(name);
  }
  for (const runtimeEpoch of ["0", "-1", "1.5", "01", "x"]) {
    expect(() => createTerminalAgentAuth({ keys, lease: { ...lease, runtimeEpoch } })).toThrow("positive integer");
  }
  expect(() => createTerminalAgentAuth({ lease, keys: { ...keys, publicKey: new Uint8Array(31) } })).toThrow(
    "32 bytes",
  );
});

test("appends /agent to a ws or wss URL, and refuses any other", () => {
  const more = [
    { bridgeUrl: "ws://127.0.0.1:1?region=eu", url: "ws://127.0.0.1:1/agent?region=eu" },
    { bridgeUrl: "bridge.example", throws: true },
  ];
  for (const { bridgeUrl, url, throws } of [...vectors.terminalUrls, ...more]) {
    if (throws) expect(() => terminalAgentWebSocketUrl(bridgeUrl)).toThrow("ws:// or wss://");
    else expect(terminalAgentWebSocketUrl(bridgeUrl)).toBe(url);
  }
});

test("sends agent_auth, and sends data only between auth_ok and close", async () => {
  const onInput = vi.fn();
  const { client, socket, socketFactory, emit } = onInjectedSocket({ onInput });
  expect(() => client.send("early")).toThrow("not connected");
  const connecting = client.connect();
  emit("open");
  expect(() => client.send("early")).toThrow("not connected");
  emit("message", '{"type":"auth_ok"}');
  emit("message", "ls\r");
  expect(await connecting).toStrictEqual(frame);
  client.send("output");
  expect(() => client.sendControl({ type: "resize", cols: 9, rows: 9 })).toThrow("has not agreed");
  client.close();
  expect(() => client.send("late")).toThrow("not connected");
  expect(socketFactory.mock.calls).toEqual([["ws://bridge/agent"]]);
  expect([JSON.parse(socket.sent[0]), ...socket.sent.slice(1)]).toEqual([frame, "output"]);
  expect(onInput.mock.calls).toEqual([["ls\r"]]);
  expect(socket.closes).toBe(1);
});

test.each([
  ["another answer", ({ emit }) => emit("message", '{"type":"auth_error"}'), "auth_error"],
  ["an answer that is not JSON", ({ emit }) => emit("message", "no"), "refused"],
  ["a socket error", ({ emit }) => emit("error", new Error("broken")), "broken"],
  ["ten seconds of silence", () => vi.advanceTimersByTime(10_000), "timed out after 10000 ms"],
  ["close()", ({ client }) => client.close(), "closed before"],
])("a connect that meets %s fails, and leaves no socket or timer", async (_, happen, problem) => {
  vi.useFakeTimers();
  const injected = onInjectedSocket();
  const connecting = injected.client.connect();
  injected.emit("open");
  happen(injected);
  await expect(connecting).rejects.toThrow(problem);
  injected.emit("message", '{"type":"auth_ok"}');
  expect(() => injected.client.send("x")).toThrow("not connected");
  expect([injected.socket.closes, vi.getTimerCount()]).toEqual([1, 0]);
});

test("authTimeoutMs also covers a socket that never opens", async () => {
  await expect(onInjectedSocket({ authTimeoutMs: 1 }).client.connect()).rejects.toThrow("timed out after 1 ms");
});

test("on a real socket it hears keys as text, and the close with its reason", async () => {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => server.close());
  await once(server, "listening");
  server.on("connection", async (socket) => {
    await once(socket, "message");
    socket.send('{"type":"auth_ok"}');
    socket.send("é\r");
    socket.close(4000, "goodbye");
  });
  const [onInput, onClose] = [vi.fn(), vi.fn()];
  const bridgeUrl = `ws://127.0.0.1:${server.address().port}`;
  await new TerminalBridgeClient({ bridgeUrl, keys, lease, onInput, onClose }).connect();
  await expect.poll(() => onClose.mock.calls).toEqual([[{ code: 4000, reason: "goodbye" }]]);
  expect(onInput.mock.calls).toEqual([["é\r"]]);
});

test("connect rejects when nothing listens", async () => {
  const client = new TerminalBridgeClient({ bridgeUrl: `ws://127.0.0.1:${await freePort()}`, keys, lease });
  await expect(client.connect()).rejects.toThrow("ECONNREFUSED");
});
