import { createPublicKey, verify } from "node:crypto";
import { once } from "node:events";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  CANVAS_RELAY_PATH,
  CanvasRelayClient,
  canvasRelayJoinFrame,
  canvasRelayLeaveFrame,
  canvasRelayUpgradeHeaders,
  canvasRelayWebSocketUrl,
  decodeCanvasRelayBinary,
  encodeCanvasRelayBinary,
} from "waggle-harness";
import { WebSocketServer } from "ws";
import vectors from "../fixtures/vectors.json";
import { freePort } from "../support/process.js";

const keys = {
  publicKey: Buffer.from(vectors.keys.publicKey, "base64"),
  privateKey: Buffer.from(vectors.keys.privateKey, "base64"),
};
const hex = (bytes) => Buffer.from(bytes).toString("hex");

/** A client whose socket has only the methods of `CanvasRelaySocket`. */
function injected(options = {}) {
  const listeners = {};
  const socket = {
    send: vi.fn(),
    close: vi.fn(),
    on: (event, listener) => Object.assign(listeners, { [event]: listener }),
  };
  const socketFactory = vi.fn(() => socket);
  const client = new CanvasRelayClient({ relayUrl: "https://relay.example/eu", keys, socketFactory, ...options });
  return { client, socket, listeners, socketFactory };
}

describe("frames and URLs", () => {
  test.each(vectors.canvasFrames)("frames $canvasId as its vector does", ({ canvasId, payloadHex, frameHex }) => {
    expect(hex(encodeCanvasRelayBinary(canvasId, Buffer.from(payloadHex, "hex")))).toBe(frameHex);
    const frame = decodeCanvasRelayBinary(Buffer.from(frameHex, "hex"));
    expect([frame.canvasId, hex(frame.payload)]).toEqual([canvasId, payloadHex]);
  });

  test("decodes whatever it has encoded", () => {
    const ids = fc.string({ unit: "binary", minLength: 1, maxLength: 60 });
    const roundTrip = fc.property(ids, fc.uint8Array(), (canvasId, payload) => {
      expect(decodeCanvasRelayBinary(encodeCanvasRelayBinary(canvasId, payload))).toEqual({ canvasId, payload });
    });
    fc.assert(roundTrip, { seed: 1, examples: [["\ufeffplan", new Uint8Array()]] });
  });

  test("takes ids of 1 to 255 bytes, not characters", () => {
    expect(encodeCanvasRelayBinary("画".repeat(85), new Uint8Array())[0]).toBe(255);
    for (const id of ["", "a".repeat(256), "画".repeat(86)]) {
      expect(() => encodeCanvasRelayBinary(id, new Uint8Array())).toThrow("1 to 255 bytes");
    }
  });

  test.each(["", "00", "0561", "01ff"])("refuses to decode the frame '%s'", (frame) => {
    expect(() => decodeCanvasRelayBinary(Buffer.from(frame, "hex"))).toThrow();
  });

  test("writes join and leave frames as JSON", () => {
    expect(canvasRelayJoinFrame('a"b')).toBe('{"type":"join","canvasId":"a\\"b"}');
    expect(canvasRelayLeaveFrame("plan")).toBe('{"type":"leave","canvasId":"plan"}');
  });

  test.each([
    ...vectors.canvasUrls,
    { relayUrl: "localhost:8080", url: "wss://localhost:8080/ws/agent" },
    { relayUrl: "HTTPS://relay.example/ws/agent/?region=eu#x", url: "wss://relay.example/ws/agent?region=eu" },
  ])("turns $relayUrl into $url", ({ relayUrl, options, url }) => {
    expect(canvasRelayWebSocketUrl(relayUrl, options)).toBe(url);
  });

  test.each(["", "ftp://relay.example"])("refuses the URL '%s'", (relayUrl) => {
    expect(() => canvasRelayWebSocketUrl(relayUrl)).toThrow("needs a host");
  });

  test("signs the upgrade as GET /ws/agent, with a new nonce each time", () => {
    const headers = canvasRelayUpgradeHeaders(keys);
    const [{ signedText, timestamp, nonce }] = vectors.signedRequests;
    const text = signedText.replace(timestamp, headers["X-Agent-Timestamp"]).replace(nonce, headers["X-Agent-Nonce"]);
    const key = createPublicKey({
      key: { kty: "OKP", crv: "Ed25519", x: keys.publicKey.toString("base64url") },
      format: "jwk",
    });
    expect(CANVAS_RELAY_PATH).toBe("/ws/agent");
    expect(headers["X-Agent-Public-Key"]).toBe(vectors.keys.publicKey);
    expect(verify(null, Buffer.from(text), key, Buffer.from(headers["X-Agent-Signature"], "base64"))).toBe(true);
    expect(canvasRelayUpgradeHeaders(keys)["X-Agent-Nonce"]).not.toBe(headers["X-Agent-Nonce"]);
  });
});

describe("CanvasRelayClient", () => {
  test("sends its frames on an injected socket, and only while it is open", async () => {
    const { client, socket, listeners, socketFactory } = injected({ agentId: "a1", token: "t" });
    const sends = [() => client.join("x"), () => client.leave("x"), () => client.sendBinary("x", Uint8Array.of(7))];
    const onMessage = vi.fn();
    for (const send of sends) expect(send).toThrow("not connected");
    const connecting = client.connect(onMessage);
    for (const send of sends) expect(send).toThrow("not connected");
    listeners.open();
    await connecting;
    for (const send of sends) send();
    listeners.message("text");
    listeners.message(Uint8Array.of(1));
    client.close();

    expect(socketFactory).toHaveBeenCalledWith(
      "wss://relay.example/eu/ws/agent?agentId=a1&token=t",
      expect.objectContaining({ "X-Agent-Public-Key": vectors.keys.publicKey }),
    );
    expect(socket.send.mock.calls.flat()).toEqual([
      canvasRelayJoinFrame("x"),
      canvasRelayLeaveFrame("x"),
      Uint8Array.of(1, 120, 7),
    ]);
    expect(onMessage.mock.calls.flat()).toEqual(["text", Uint8Array.of(1)]);
    expect(socket.close).toHaveBeenCalledOnce();
    for (const send of sends) expect(send).toThrow("not connected");
  });

  test.each([
    ["fails", ({ listeners }) => listeners.error(new Error("refused")), "refused"],
    ["times out", () => vi.advanceTimersByTime(10_000), "timed out"],
    ["is closed", ({ client }) => client.close(), "closed before"],
  ])("leaves no socket or timer when a connect %s", async (_, happen, message) => {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const parts = injected();
    const connecting = parts.client.connect();
    happen(parts);
    await expect(connecting).rejects.toThrow(message);
    expect(parts.socket.close).toHaveBeenCalledOnce();
    expect(vi.getTimerCount()).toBe(0);
  });

  test("hears text as strings, binary as bytes, and the close, on a real socket", async () => {
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    onTestFinished(() => server.close());
    server.on("connection", (socket) => {
      socket.send("蜂");
      socket.send(Uint8Array.of(1, 2));
      socket.close(4000, "done");
    });
    await once(server, "listening");
    const frames = [];
    const closed = await new Promise((onClose) => {
      const client = new CanvasRelayClient({ relayUrl: `http://127.0.0.1:${server.address().port}`, keys, onClose });
      client.connect((frame) => frames.push(typeof frame === "string" ? frame : [...frame]));
    });
    expect(frames).toEqual(["蜂", [1, 2]]);
    expect(closed).toEqual({ code: 4000, reason: "done" });
  });

  test("rejects when nothing listens", async () => {
    const client = new CanvasRelayClient({ relayUrl: `http://127.0.0.1:${await freePort()}`, keys });
    await expect(client.connect()).rejects.toThrow("ECONNREFUSED");
  });
});
