// One writer makes many updates at once, each a transaction of its own, and every viewer applies them.

import assert from "node:assert/strict";
import { meter } from "../rig/figures.js";
import { startScript } from "../rig/servers.js";
import { mapConcurrently, range, timed } from "../rig/waiting.js";

// A writer or a viewer has a `doc` and an `awareness`. Each contender loads its own libraries, since Yjs must not be loaded twice.
async function waggle() {
  const { newUser, startAgent, startHub } = await import("../rig/hub.js");
  const hub = await startHub();
  const agent = await startAgent(hub);
  const { agentId } = agent;
  return {
    server: hub,
    writer: (canvasId) => agent.openCanvas(canvasId),
    viewer: async (canvasId) => (await newUser(hub, agentId)).client.openCanvas({ agentId, canvasId }),
  };
}

async function hocuspocus(options) {
  const { HocuspocusProvider } = await import("@hocuspocus/provider");
  const { WebSocket } = await import("ws");
  const server = await startScript("hocuspocus");
  const settings = { url: `ws://127.0.0.1:${server.port}`, WebSocketPolyfill: WebSocket, ...options };
  const open = (name) =>
    new Promise((resolve) => {
      const onSynced = () => resolve({ doc: provider.document, awareness: provider.awareness });
      const provider = new HocuspocusProvider({ ...settings, name, onSynced });
    });
  return { server, writer: open, viewer: open };
}

export const CONTENDERS = { waggle, hocuspocus, "hocuspocus-batching": () => hocuspocus({ flushDelay: 1 }) };

const untilHas = (doc, key) =>
  new Promise((resolve) => doc.on("afterTransaction", () => doc.getMap("bench").has(key) && resolve()));

export async function canvas({ contender, viewers, updates }) {
  const { server, writer, viewer } = await CONTENDERS[contender]();
  const entries = range(updates).map((index) => [`shape-${index}`, { x: index, y: index % 97, text: `Note ${index}` }]);
  async function round(name) {
    const map = (await writer(name)).doc.getMap("bench");
    const docs = await mapConcurrently(range(viewers), async () => (await viewer(name)).doc);
    const arrived = docs.map((doc) => untilHas(doc, entries.at(-1)[0]));
    const readMeter = meter({ server: [server] });
    const ms = await timed(() => {
      for (const [key, shape] of entries) map.set(key, shape);
      return Promise.all(arrived);
    });
    const usage = readMeter();
    for (const doc of docs) assert.deepEqual(doc.getMap("bench").toJSON(), Object.fromEntries(entries));
    return { "delivered/s": (1000 * updates * viewers) / ms, ...usage };
  }
  await round("warm-up");
  return round("timed");
}
