import { once } from "node:events";
import * as decoding from "lib0/decoding";
import * as encoding from "lib0/encoding";
import { onTestFinished } from "vitest";
import { connectCanvases, generateAgentKeyPair, holdLease } from "waggle-harness";
import WebSocket from "ws";
import { WebsocketProvider } from "y-websocket";
import * as Y from "yjs";
import { eventually } from "./process.js";

// Each stock provider listens for the end of the process.
process.setMaxListeners(100);

export const STEP_1 = 0;
export const STEP_2 = 1;
export const UPDATE = 2;

/** One sync message of y-protocols. */
export const syncMessage = (type, bytes) =>
  encoding.encode((encoder) => {
    encoding.writeVarUint(encoder, 0);
    encoding.writeVarUint(encoder, type);
    encoding.writeVarUint8Array(encoder, bytes);
  });

/** The map in which these tests write. */
export const items = (doc) => doc.getMap("items");

/** One update for each of `entries`, each depending on the one before. */
export function updatesOf(entries) {
  const doc = new Y.Doc();
  const updates = [];
  doc.on("update", (update) => updates.push(update));
  for (const [key, value] of Object.entries(entries)) items(doc).set(key, value);
  return updates;
}

/** An enrolled agent with a lease, and its canvases. `hubUrl` may lead to the hub another way. */
export async function canvasAgent(hub, { hubUrl = hub.url } = {}) {
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys);
  const register = async () => {
    const authority = await holdLease({ hubUrl: hub.url, agentId, keys, methods: ["session/prompt"], onError() {} });
    onTestFinished(() => authority.stop());
    return authority;
  };
  const authority = await register();
  const errors = [];
  const canvases = connectCanvases({ hubUrl, keys, authority, onError: (error) => errors.push(error) });
  onTestFinished(() => canvases.close());
  return { agentId, keys, authority, canvases, errors, register };
}

export const canvasSession = (hub, agentId, canvasId, token) =>
  hub.api("POST", `/agents/${agentId}/canvas-sessions`, { canvasId }, token);

/** A stock y-websocket client that has synced. `closes` collects each `{code, reason}`. */
export async function stockViewer(hub, agentId, canvasId, bearer) {
  const { url, room, token } = await canvasSession(hub, agentId, canvasId, bearer);
  const doc = new Y.Doc();
  const options = { params: { token }, WebSocketPolyfill: WebSocket, disableBc: true, maxBackoffTime: 200 };
  const provider = new WebsocketProvider(url, room, doc, options);
  const closes = [];
  provider.on("connection-close", (event) => event && closes.push({ code: event.code, reason: event.reason }));
  const close = () => {
    provider.destroy();
    doc.destroy();
  };
  onTestFinished(close);
  await new Promise((resolve) => provider.once("sync", resolve));
  return { doc, provider, awareness: provider.awareness, closes, close };
}

/** What a new viewer finds in `items`. */
export async function storedItems(hub, agentId, canvasId) {
  const viewer = await stockViewer(hub, agentId, canvasId);
  viewer.close();
  return items(viewer.doc).toJSON();
}

/** A viewer's socket that sends only what the test tells it to. `doc` takes the updates that arrive. */
export async function bareViewer({ url, room, token }) {
  const socket = new WebSocket(`${url}/${room}?token=${token}`);
  onTestFinished(() => socket.terminate());
  const doc = new Y.Doc();
  const heard = [];
  socket.on("message", (data) => {
    const decoder = decoding.createDecoder(data);
    if (decoding.readVarUint(decoder) !== 0) return;
    heard.push(decoding.readVarUint(decoder));
    if (heard.at(-1) !== STEP_1) Y.applyUpdate(doc, decoding.readVarUint8Array(decoder));
  });
  const closed = new Promise((resolve) => socket.on("close", (code, text) => resolve({ code, reason: `${text}` })));
  await once(socket, "open");
  const count = (type) => heard.filter((one) => one === type).length;
  return {
    socket,
    doc,
    closed,
    count,
    update: (bytes) => socket.send(syncMessage(UPDATE, bytes)),
    /** Resolves when the hub has dealt with everything sent before. */
    async sync() {
      const before = count(STEP_2);
      socket.send(syncMessage(STEP_1, Y.encodeStateVector(doc)));
      await eventually(() => {
        if (count(STEP_2) === before) throw new Error("no answer to sync step 1");
      });
    },
  };
}

export async function loadedCanvases(hub) {
  const { text } = await hub.call("GET", "/metrics");
  return Number(/^waggle_canvases_loaded\S* (\d+)/m.exec(text)[1]);
}

/** Whether two rectangles share any area. */
export const overlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
