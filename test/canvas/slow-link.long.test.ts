import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "waggle-harness/client";
import WebSocket from "ws";
import { canvasAgent, canvasSession, items } from "../support/canvas.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { stockProviderOf } from "../support/notes.js";
import { eventually } from "../support/process.js";
import { slowLink } from "../support/proxy.js";

const MB = 1_000_000;
const noise = (bytes) => new Uint8Array(randomBytes(bytes));

/** A hub whose sessions and tokens lead through a link, and an agent that is next to the hub. */
async function behindLink(options) {
  const hub = await testHub();
  const link = await slowLink(hub.url, options);
  return { hub, link, ...(await canvasAgent(hub)) };
}

async function appCanvas(hubUrl, agentId) {
  const canvas = await createClient({ hubUrl, token: ADMIN_KEY }).openCanvas({ agentId, canvasId: "plan" });
  onTestFinished(canvas.close);
  const statuses = [];
  canvas.subscribe(() => statuses.push(canvas.getSnapshot().status));
  return { ...canvas, statuses };
}

test("a stock provider gets 10 MB in small messages, and each byte once although the link breaks", async () => {
  const { hub, link, agentId, canvases } = await behindLink({ bytesPerSecond: 4 * MB });
  const { doc, flush } = await canvases.open("plan");
  for (let index = 0; index < 5000; index++) items(doc).set(`${index}`, noise(1000));
  doc.getText("long").insert(0, randomBytes(2.5 * MB).toString("hex"));
  await flush();

  const { url, room, token } = await canvasSession(hub, agentId, "plan");
  let largest = 0;
  class Measured extends WebSocket {
    constructor(...parameters) {
      super(...parameters);
      this.on("message", ({ byteLength }) => {
        largest = Math.max(largest, byteLength);
      });
    }
  }
  const provider = stockProviderOf({ url: link.url + new URL(url).pathname, room, token }, Measured);
  onTestFinished(() => {
    provider.destroy();
    provider.doc.destroy();
  });
  await eventually(() => expect(link.bytes.down).toBeGreaterThan(5 * MB));
  link.cut();
  await eventually(() => expect(provider.synced).toBe(true));
  expect(items(provider.doc).size).toBe(5000);
  expect(provider.doc.getText("long").toString() === doc.getText("long").toString()).toBe(true);
  expect(link.bytes.down).toBeLessThan(11 * MB);
  // The provider gives up after 30 s without a message, in which a link of 10 KB/s carries this much.
  expect(largest).toBeLessThan(300_000);
});

test("an app gets and sends one value that takes longer than its patience, on one socket", async () => {
  const { hub, link, agentId, canvases } = await behindLink({ bytesPerSecond: 100_000 });
  const app = await appCanvas(link.url, agentId);
  const canvas = await canvases.open("plan");
  items(canvas.doc).set("down", noise(MB));
  const other = await slowLink(hub.url, { bytesPerSecond: 100_000 });
  const sender = await appCanvas(other.url, (await canvasAgent(hub)).agentId);
  items(sender.doc).set("up", noise(MB));
  await sender.flush();
  await eventually(() => expect(items(app.doc).get("down")).toHaveLength(MB));
  expect([app.statuses, sender.statuses]).toEqual([[], []]);
  for (const bytes of [link.bytes.down, other.bytes.up]) expect(bytes).toBeLessThan(1.1 * MB);
});

test("an agent's small edits overtake its large canvases, in both directions", async () => {
  const hub = await testHub();
  const link = await slowLink(hub.url, { bytesPerSecond: 200_000 });
  const { agentId, canvases } = await canvasAgent(hub, { hubUrl: link.url });
  const app = await appCanvas(hub.url, agentId);
  items(app.doc).set("down", noise(4 * MB));
  await app.flush();
  const [small, large] = [await canvases.open("small"), await canvases.open("large")];
  const opening = canvases.open("plan");
  items(large.doc).set("up", noise(4 * MB));
  await eventually(() => expect(Math.min(link.bytes.up, link.bytes.down)).toBeGreaterThan(50_000));
  items(small.doc).set("a", 1);
  await small.flush();
  for (const bytes of Object.values(link.bytes)) expect(bytes).toBeLessThan(2 * MB);

  link.bytesPerSecond = Infinity;
  await large.flush();
  expect(items((await opening).doc).get("down")).toHaveLength(4 * MB);
  for (const bytes of Object.values(link.bytes)) expect(bytes).toBeLessThan(4.2 * MB);
});

test("an app says that its canvas has gone silent, replaces the socket, and loses no edit", async () => {
  const { link, agentId, canvases } = await behindLink();
  const [app, canvas] = [await appCanvas(link.url, agentId), await canvases.open("plan")];
  link.silence();
  items(app.doc).set("app", 1);
  items(canvas.doc).set("agent", 2);
  await app.flush();
  expect(app.statuses).toEqual(["reconnecting", "connected"]);
  for (const { doc } of [app, canvas]) await expect.poll(() => items(doc).toJSON()).toEqual({ app: 1, agent: 2 });
});

test("an app sees a large edit as a whole", async () => {
  const { hub, agentId, canvases } = await behindLink();
  const [app, { doc }] = [await appCanvas(hub.url, agentId), await canvases.open("plan")];
  const sizes = [];
  items(app.doc).observe(() => sizes.push(items(app.doc).size));
  doc.transact(() => {
    for (let index = 0; index < 500; index++) items(doc).set(`${index}`, noise(1000));
  });
  await expect.poll(() => sizes).toEqual([500]);
});
