import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { canvasAgent, items, loadedCanvases, stockViewer, storedItems } from "../support/canvas.js";
import { queryPostgres } from "../support/database.js";
import { testHub } from "../support/hub.js";
import { faultyProxy } from "./faulty-proxy.js";
import { sharedBackend, testNodes } from "./nodes.js";

test("loses no edit when two nodes write and compact one canvas at once", async () => {
  const [first, second] = await testNodes(2);
  const { agentId, canvases } = await canvasAgent(first);
  const canvas = await canvases.open("plan");
  const viewer = await stockViewer(second, agentId, "plan");
  for (let round = 0; round < 50; round++) {
    for (const [name, { doc }] of Object.entries({ canvas, viewer })) {
      items(doc).set(`${name} ${round}`, round);
      items(doc).set(`${name} draft`, `${round}`.padEnd(10_000));
    }
    await canvas.flush();
  }
  await expect.poll(() => [items(canvas.doc).size, items(viewer.doc).size]).toEqual([102, 102]);
  await expect.poll(() => items(canvas.doc).toJSON()).toEqual(items(viewer.doc).toJSON());
  const everything = items(viewer.doc).toJSON();
  canvas.close();
  viewer.close();
  for (const node of [first, second]) {
    await expect.poll(() => loadedCanvases(node)).toBe(0);
    expect(await storedItems(node, agentId, "plan")).toEqual(everything);
  }
});

test("shows cursors across nodes, and drops that of a destroyed socket", async () => {
  const [first, second] = await testNodes(2);
  const { agentId, canvases } = await canvasAgent(first);
  const viewer = await stockViewer(second, agentId, "plan");
  viewer.awareness.setLocalStateField("user", { name: "viewer" });
  const { awareness } = await canvases.open("plan");
  await expect.poll(() => [awareness, viewer.awareness].map((one) => one.getStates().size)).toEqual([2, 2]);
  viewer.provider.shouldConnect = false;
  viewer.provider.ws.terminate();
  await expect.poll(() => awareness.getStates().size).toBe(1);
});

test("repairs edits and a deletion from the store when every notice is lost", async () => {
  const backend = await sharedBackend();
  const first = await testHub(backend);
  // Every channel but that of the heartbeats is misspelt, so the second node hears no notice and sees no gap.
  const proxy = await faultyProxy(backend.redisUrl);
  proxy.rewrite = (text) => text.replaceAll(/(waggle:[\d.]+:)(?!nodes)\w/g, "$1#");
  const second = await testHub({ ...backend, redisUrl: proxy.url });
  const { agentId, canvases } = await canvasAgent(first);
  const conversationId = await first.newConversation(agentId);
  const canvas = await canvases.open(conversationId);
  const viewer = await stockViewer(second, agentId, conversationId);
  items(canvas.doc).set("drawing", "a bee");
  await expect.poll(() => items(viewer.doc).toJSON()).toEqual({ drawing: "a bee" });

  await first.api("DELETE", `/conversations/${conversationId}`);
  await expect.poll(() => viewer.closes).toMatchObject([{ code: 4404 }]);
  expect(await queryPostgres(backend.databaseUrl, 'select 1 from "canvasUpdates"')).toEqual([]);
});

test("stores no edit of an agent that is fenced while the edit is on its way to the store", async () => {
  const hub = await testHub();
  const { agentId, authority, canvases, register } = await canvasAgent(hub);
  const canvas = await canvases.open("plan");
  const blocker = new pg.Client(hub.databaseUrl);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query("begin; lock table canvases");

  items(canvas.doc).set("from a fenced process", true);
  const waiting = "select 1 from pg_locks where relation = 'canvases'::regclass and not granted";
  await expect.poll(async () => (await blocker.query(waiting)).rowCount).toBeGreaterThan(0);
  await register();
  await blocker.query("rollback");

  authority.renewNow();
  await expect(canvas.flush()).rejects.toThrow("another process");
  await expect.poll(() => loadedCanvases(hub)).toBe(0);
  expect(await storedItems(hub, agentId, "plan")).toEqual({});
});
