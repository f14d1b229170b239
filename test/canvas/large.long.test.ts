import { expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair } from "waggle-harness";
import * as Y from "yjs";
import { bareViewer, canvasAgent, canvasSession, items } from "../support/canvas.js";
import { bytesIn, countingViewer, notesIn, notesOf, removalOf } from "../support/notes.js";
import { eventually, hubProcess } from "../support/process.js";

const hubWithHeap = (megabytes) => hubProcess({ env: { NODE_OPTIONS: `--max-old-space-size=${megabytes}` } });

async function viewerOf(hub, agentId, canvasId) {
  const viewer = await countingViewer(await canvasSession(hub, agentId, canvasId));
  onTestFinished(viewer.close);
  return viewer;
}

test("a hub with a 512 MB heap takes 130,000 notes, starts again on them, and lets them go", {
  timeout: 300_000,
}, async () => {
  const hub = await hubWithHeap(512);
  const agentId = await hub.addAgent(generateAgentKeyPair());
  const rows = notesOf(130_000);
  const writer = await viewerOf(hub, agentId, "plan");
  for (const row of rows) writer.update(row);
  expect(bytesIn(await writer.fetch())).toBeGreaterThan(20_000_000);
  await hub.kill("SIGKILL");
  await hub.start();

  const viewer = await viewerOf(hub, agentId, "plan");
  const opened = await viewer.fetch();
  expect(notesIn(opened)).toBe(130_000);
  expect(bytesIn(opened)).toBeLessThan(1.05 * bytesIn(rows));
  viewer.update(Y.mergeUpdates(rows.slice(30).map(removalOf)));
  await viewer.fetch();
  expect(bytesIn(await viewer.fetch())).toBeLessThan(0.55 * bytesIn(rows));
});

test("more canvases than fit the memory are refused by name, and open when others have closed", async () => {
  const hub = await hubWithHeap(128);
  const { canvases, errors } = await canvasAgent(hub);
  const ids = Array.from({ length: 12 }, (_, index) => `canvas ${index}`);
  for (const id of ids) {
    const canvas = await canvases.open(id);
    items(canvas.doc).set("picture", new Uint8Array(6_000_000));
    await canvas.flush();
    canvas.close();
  }
  const results = [];
  for (const id of ids) results.push(await canvases.open(id).catch((error) => error));
  expect(results.at(-1)).toMatchObject({ code: "memory_full", message: expect.stringContaining("no memory left") });

  const other = await (await canvasAgent(hub)).canvases.open("plan");
  items(other.doc).set("picture", new Uint8Array(1_000_000));
  await other.flush();
  for (const result of results) result.close?.();
  expect(items((await canvases.open(ids.at(-1))).doc).get("picture")).toHaveLength(6_000_000);
  expect(errors).toEqual([]);
});

test("frames that are still arriving count against their sender's share of the memory", async () => {
  const hub = await hubWithHeap(128);
  const agentId = await hub.addAgent(generateAgentKeyPair());
  const token = await hub.userToken("ada", [agentId], { scopes: ["canvas"] });
  const held = async () => Number(/^waggle_memory_held_bytes (\d+)/m.exec((await hub.call("GET", "/metrics")).text)[1]);
  const senders = [];
  for (let count = 0; count < 8; count++) {
    senders.push(await bareViewer(await canvasSession(hub, agentId, "plan", token)));
  }
  const start = Buffer.alloc(10_000_000);
  for (const { socket } of senders) socket.send(start, { fin: false });
  const first = await Promise.race(senders.map(({ closed }) => closed));
  expect(first).toMatchObject({ reason: expect.stringContaining("no memory left") });

  const other = await (await canvasAgent(hub)).canvases.open("plan");
  items(other.doc).set("picture", new Uint8Array(1_000_000));
  await other.flush();
  other.close();
  for (const { socket } of senders) socket.terminate();
  await eventually(async () => expect(await held()).toBe(0));
});
