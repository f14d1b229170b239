import { expect, onTestFinished, test, vi } from "vitest";
import { addShape, createClient, readCanvas } from "waggle-harness/client";
import { canvasAgent, items, loadedCanvases, storedItems } from "../support/canvas.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";

async function openCanvas(hub, agentId, canvasId, credential = { token: ADMIN_KEY }) {
  const canvas = await createClient({ hubUrl: hub.url, ...credential }).openCanvas({ agentId, canvasId });
  onTestFinished(() => canvas.close());
  return canvas;
}

function statusesOf(canvas) {
  const statuses = [];
  canvas.subscribe(() => statuses.push(canvas.getSnapshot().status));
  return statuses;
}

test("opens with the stored drawing, edits it, and unloads it on close", async () => {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const agent = await canvases.open("plan");
  const note = addShape(agent.doc, { id: "1", text: "first" });
  await agent.flush();
  agent.close();

  const canvas = await openCanvas(hub, agentId, "plan");
  expect(readCanvas(canvas.doc).shapes).toEqual([note]);
  expect(canvas.getSnapshot()).toEqual({ status: "connected" });
  items(canvas.doc).set("mine", true);
  await canvas.flush();
  canvas.close();
  expect(canvas.getSnapshot()).toEqual({ status: "closed" });
  await expect.poll(() => loadedCanvases(hub)).toBe(0);
  expect(await storedItems(hub, agentId, "plan")).toEqual({ mine: true });
});

test("uploads offline edits and shows cursors again after a restart", async () => {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const agent = await canvases.open("plan");
  const canvas = await openCanvas(hub, agentId, "plan");
  const statuses = statusesOf(canvas);
  await expect.poll(() => canvas.awareness.getStates().size).toBe(2);

  await hub.stop();
  await expect.poll(() => statuses).toEqual(["reconnecting"]);
  expect(canvas.awareness.getStates().size).toBe(1);
  items(canvas.doc).set("offline", true);
  await hub.start();
  await canvas.flush();

  expect(statuses).toEqual(["reconnecting", "connected"]);
  await expect.poll(() => items(agent.doc).toJSON()).toEqual({ offline: true });
  await expect.poll(() => [canvas, agent].map(({ awareness }) => awareness.getStates().size)).toEqual([2, 2]);
});

/** A canvas whose token has expired. The hub's clock stands still until the canvas is open. */
async function openExpiring({ renews }) {
  let now = Date.now();
  const hub = await testHub({ now: () => now });
  const { agentId } = await canvasAgent(hub);
  const newToken = (ttlSeconds) => hub.userToken("user-1", [agentId], { scopes: ["canvas"], ttlSeconds });
  const getToken = vi.fn(() => newToken(600)).mockRejectedValueOnce(new Error("offline"));
  const canvas = await openCanvas(hub, agentId, "plan", { token: await newToken(1), ...(renews && { getToken }) });
  now += 2000;
  return { hub, agentId, getToken, canvas };
}

test("goes on with a new token, although the first request for one fails", async () => {
  const { hub, agentId, getToken, canvas } = await openExpiring({ renews: true });
  await expect.poll(() => [getToken.mock.calls.length, canvas.getSnapshot().status]).toEqual([2, "connected"]);
  items(canvas.doc).set("later", true);
  await canvas.flush();
  expect(await storedItems(hub, agentId, "plan")).toEqual({ later: true });
});

test("closes with the reason when its only token has expired", async () => {
  const { canvas } = await openExpiring({ renews: false });
  await expect.poll(canvas.getSnapshot).toMatchObject({ status: "closed", error: { code: "unauthenticated" } });
});

test("closes when its conversation is deleted, and rejects later flushes", async () => {
  const hub = await testHub();
  const { agentId } = await canvasAgent(hub);
  const conversationId = await hub.newConversation(agentId);
  const canvas = await openCanvas(hub, agentId, conversationId);
  await hub.api("DELETE", `/conversations/${conversationId}`);
  await expect.poll(canvas.getSnapshot).toMatchObject({ status: "closed", error: { code: "not_found" } });
  items(canvas.doc).set("late", true);
  await expect(canvas.flush()).rejects.toThrow("no conversation");
});

test("rejects without the canvas scope, and when it is aborted", async () => {
  const hub = await testHub();
  const { agentId } = await canvasAgent(hub);
  const token = await hub.userToken("user-1", [agentId]);
  await expect(openCanvas(hub, agentId, "plan", { token })).rejects.toMatchObject({ code: "forbidden" });
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  await expect(client.openCanvas({ agentId, canvasId: "plan", signal: AbortSignal.abort() })).rejects.toThrow("abort");
});

test("rejects with the signal's reason when it is aborted while opening", async () => {
  const hub = await testHub();
  const { agentId } = await canvasAgent(hub);
  const leaving = new AbortController();
  const fetch = () => new Promise(() => leaving.abort(new Error("changed my mind")));
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY, fetch });
  await expect(client.openCanvas({ agentId, canvasId: "plan", signal: leaving.signal })).rejects.toThrow("my mind");
});
