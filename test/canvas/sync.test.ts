import { expect, onTestFinished, test, vi } from "vitest";
import { addShape, readCanvas } from "waggle-harness";
import {
  bareViewer,
  canvasAgent,
  canvasSession,
  items,
  loadedCanvases,
  STEP_1,
  stockViewer,
  storedItems,
  UPDATE,
  updatesOf,
} from "../support/canvas.js";
import { testHub } from "../support/hub.js";

const numbered = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`key ${index}`, index]));
const names = (awareness) => [...awareness.getStates().values()].flatMap(({ user }) => user?.name ?? []).sort();

test("lets an agent and a stock client edit one canvas", async () => {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const canvasId = await hub.newConversation(agentId);
  const canvas = await canvases.open(canvasId);
  const viewer = await stockViewer(hub, agentId, canvasId);
  const first = addShape(canvas.doc, { id: "1", text: "from the agent" });
  await expect.poll(() => readCanvas(viewer.doc).shapes).toEqual([first]);
  const second = addShape(viewer.doc, { id: "2", text: "from a person" });
  await expect.poll(() => readCanvas(canvas.doc).shapes).toEqual([first, second]);
});

test("keeps canvases apart on one socket, and those of two agents with the same id", async () => {
  const hub = await testHub();
  const [one, other] = [await canvasAgent(hub), await canvasAgent(hub)];
  const opened = [
    [one, "plan"],
    [one, "../画布?#"],
    [other, "plan"],
  ];
  await Promise.all(
    opened.map(async ([agent, id], index) => {
      const canvas = await agent.canvases.open(id);
      items(canvas.doc).set(`mark ${index}`, true);
      await canvas.flush();
    }),
  );
  for (const [index, [agent, id]] of opened.entries()) {
    expect(await storedItems(hub, agent.agentId, id)).toEqual({ [`mark ${index}`]: true });
  }
});

test("shares one document between two openings, until the last is closed", async () => {
  const hub = await testHub();
  const { canvases } = await canvasAgent(hub);
  const [first, second] = await Promise.all([canvases.open("plan"), canvases.open("plan")]);
  expect(second.doc).toBe(first.doc);
  first.close();
  first.close();
  items(second.doc).set("a", 1);
  await second.flush();
  items(second.doc).set("b", 2);
  const unconfirmed = second.flush();
  second.close();
  await expect(unconfirmed).rejects.toThrow("was closed");
  expect(items((await canvases.open("plan")).doc).toJSON()).toEqual({ a: 1, b: 2 });
});

test("unloads 1,000 canvases and their timers once they are closed", { timeout: 180_000 }, async () => {
  const hub = await testHub();
  const { canvases } = await canvasAgent(hub);
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  const before = timers();
  const opened = await Promise.all(Array.from({ length: 1000 }, (_, index) => canvases.open(`canvas ${index}`)));
  expect(await loadedCanvases(hub)).toBe(1000);
  for (const canvas of opened) {
    items(canvas.doc).set("id", canvas.id);
    canvas.close();
  }
  await expect.poll(() => loadedCanvases(hub), { timeout: 120_000 }).toBe(0);
  // The lease, the socket and a database's pool have a few of their own.
  expect(timers()).toBeLessThan(before + 100);
  expect(items((await canvases.open("canvas 999")).doc).get("id")).toBe("canvas 999");
});

test("drops the cursor of a destroyed socket, and shows one when it is back", async () => {
  // Clients renew and expire cursors by themselves on an interval. With intervals stopped, it is all the hub's doing.
  const intervals = vi.spyOn(globalThis, "setInterval").mockImplementation(() => setTimeout(() => {}));
  onTestFinished(() => intervals.mockRestore());
  const hub = await testHub({ leaseSeconds: 600 });
  const { agentId, canvases } = await canvasAgent(hub);
  const canvas = await canvases.open("plan");
  canvas.awareness.setLocalStateField("user", { name: "agent" });
  const [lost, watcher] = [await stockViewer(hub, agentId, "plan"), await stockViewer(hub, agentId, "plan")];
  lost.awareness.setLocalStateField("user", { name: "lost" });
  await expect.poll(() => names(watcher.awareness)).toEqual(["agent", "lost"]);

  lost.provider.shouldConnect = false;
  lost.provider.ws.terminate();
  await expect.poll(() => [names(watcher.awareness), names(canvas.awareness)]).toEqual([["agent"], ["agent"]]);
  lost.provider.connect();
  await expect.poll(() => names(watcher.awareness)).toEqual(["agent", "lost"]);
  canvas.close();
  await expect.poll(() => names(watcher.awareness)).toEqual(["lost"]);
});

test("converges after an agent and a viewer have both edited while cut off", async () => {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const canvas = await canvases.open("plan");
  const viewer = await stockViewer(hub, agentId, "plan");
  items(canvas.doc).set("old", true);
  await expect.poll(() => items(viewer.doc).size).toBe(1);

  await hub.stop();
  items(canvas.doc).set("agent", 1);
  items(viewer.doc).set("viewer", 2);
  items(viewer.doc).delete("old");
  const stored = canvas.flush();
  await hub.start();
  await stored;

  expect(await storedItems(hub, agentId, "plan")).toMatchObject({ agent: 1 });
  for (const { doc } of [canvas, viewer]) await expect.poll(() => items(doc).toJSON()).toEqual({ agent: 1, viewer: 2 });
});

test("merges a burst into few broadcasts, and does not echo it", async () => {
  const hub = await testHub();
  const { agentId } = await canvasAgent(hub);
  const session = await canvasSession(hub, agentId, "plan");
  const [writer, reader] = [await bareViewer(session), await bareViewer(session)];
  await reader.sync();
  writer.doc.on("update", writer.update);
  for (const [key, value] of Object.entries(numbered(5000))) items(writer.doc).set(key, value);
  await expect.poll(() => items(reader.doc).size).toBe(5000);
  await writer.sync();
  expect(reader.count(UPDATE)).toBeLessThan(500);
  expect(writer.count(UPDATE)).toBe(0);
});

test("holds an update back until the one it depends on arrives, and asks its sender to sync", async () => {
  const hub = await testHub();
  const { agentId } = await canvasAgent(hub);
  const session = await canvasSession(hub, agentId, "plan");
  const [writer, reader] = [await bareViewer(session), await bareViewer(session)];
  const [first, second, third] = updatesOf({ a: 1, b: 2, c: 3 });
  await writer.sync();
  writer.socket.send(Uint8Array.of(0, 1, 2, 0, 0));
  writer.update(third);
  writer.update(second);
  await writer.sync();
  await reader.sync();
  expect(writer.count(STEP_1)).toBe(2);
  expect(reader.doc.store.pendingStructs).toBeNull();

  writer.update(first);
  await writer.sync();
  expect(await storedItems(hub, agentId, "plan")).toEqual({ a: 1, b: 2, c: 3 });
});

test("closes a viewer that has stopped reading, and slows nobody else", async () => {
  const hub = await testHub({ limits: { viewerBacklogBytes: 256 * 1024 } });
  const { agentId, canvases } = await canvasAgent(hub);
  const stalled = await bareViewer(await canvasSession(hub, agentId, "plan"));
  await stalled.sync();
  stalled.socket.pause();
  const canvas = await canvases.open("plan");
  // Far more than the system's socket buffers hold.
  for (let round = 0; round < 60; round++) {
    items(canvas.doc).set("picture", new Uint8Array(512 * 1024).fill(round));
    await canvas.flush();
  }
  stalled.socket.resume();
  // The close frame waits behind the backlog, so the hub may have cut the socket before it was read.
  expect([4008, 1006]).toContain((await stalled.closed).code);
  expect(stalled.count(UPDATE)).toBeLessThan(60);
  expect((await storedItems(hub, agentId, "plan")).picture[0]).toBe(59);
});

test("opens a 10 MB canvas while it is being edited", async () => {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const canvas = await canvases.open("plan");
  for (const key of Object.keys(numbered(10_000))) items(canvas.doc).set(key, "x".repeat(1024));
  await canvas.flush();
  const viewer = await bareViewer(await canvasSession(hub, agentId, "plan"));
  viewer.socket.pause();
  viewer.socket.send(Uint8Array.of(0, 0, 1, 0));
  viewer.update(updatesOf({ asked: true })[0]);
  await expect.poll(() => items(canvas.doc).has("asked")).toBe(true);
  items(canvas.doc).set("meanwhile", true);
  await canvas.flush();
  viewer.socket.resume();
  await viewer.sync();
  await expect.poll(() => items(viewer.doc).size).toBe(10_002);
});

test("does not take an agent that opens many canvases at once for a slow one", async () => {
  const hub = await testHub({ limits: { viewerBacklogBytes: 16 * 1024 } });
  const { agentId, canvases } = await canvasAgent(hub);
  const openAll = () => Promise.all(Array.from({ length: 20 }, (_, index) => canvases.open(`canvas ${index}`)));
  const witness = await canvases.open("witness");
  const presenceChanged = vi.fn();
  witness.awareness.on("change", presenceChanged);
  (await stockViewer(hub, agentId, "witness")).awareness.setLocalStateField("user", { name: "viewer" });
  await expect.poll(() => witness.awareness.getStates().size).toBe(2);
  for (const canvas of await openAll()) {
    items(canvas.doc).set("picture", new Uint8Array(100_000));
    await canvas.flush();
    canvas.close();
  }
  expect((await openAll()).map(({ doc }) => items(doc).size)).toEqual(Array(20).fill(1));
  // A reconnect would have removed the viewer's state and added it again.
  expect(presenceChanged).toHaveBeenCalledOnce();
});
