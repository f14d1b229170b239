import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { generateAgentKeyPair } from "waggle-harness";
import {
  bareViewer,
  canvasAgent,
  canvasSession,
  items,
  loadedCanvases,
  stockViewer,
  storedItems,
  updatesOf,
} from "../support/canvas.js";
import { queryPostgres } from "../support/database.js";
import { scratchStore, testHub } from "../support/hub.js";
import { hubProcess } from "../support/process.js";

/** Runs a statement on the hub's store, behind its back. */
async function inStore({ databaseUrl, dataDir }, statement) {
  if (databaseUrl) return queryPostgres(databaseUrl, statement);
  const database = new Sqlite(join(dataDir, "waggle.db"), { fileMustExist: true });
  try {
    const prepared = database.prepare(statement);
    return prepared.reader ? prepared.all() : prepared.run();
  } finally {
    database.close();
  }
}

const storedBytes = async (hub) =>
  Number((await inStore(hub, 'select coalesce(sum(length(bytes)), 0) as total from "canvasUpdates"'))[0].total);

test.each(["SIGTERM", "SIGKILL"])("keeps what a viewer has seen through %s", async (signal) => {
  const hub = await hubProcess();
  const agentId = await hub.addAgent(generateAgentKeyPair());
  const [writer, reader] = [await stockViewer(hub, agentId, "plan"), await stockViewer(hub, agentId, "plan")];
  const killed = new Promise((resolve) => reader.doc.once("update", () => resolve(hub.kill(signal))));
  items(writer.doc).set("drawing", "a bee");
  await killed;
  writer.close();
  reader.close();
  await hub.start();
  expect(await storedItems(hub, agentId, "plan")).toEqual({ drawing: "a bee" });
});

test("compacts a canvas, so that what was overwritten takes no room", async () => {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const canvas = await canvases.open("plan");
  for (let round = 0; round < 100; round++) {
    items(canvas.doc).set("draft", `${round}`.padEnd(20_000));
    items(canvas.doc).set(`kept ${round}`, round);
    await canvas.flush();
  }
  canvas.close();
  await expect.poll(() => loadedCanvases(hub)).toBe(0);
  expect(await storedBytes(hub)).toBeLessThan((100 * 20_000) / 4);
  expect(await storedItems(hub, agentId, "plan")).toEqual(items(canvas.doc).toJSON());
});

test("shows nobody an update that could not be stored", async () => {
  const hub = await testHub();
  const { agentId } = await canvasAgent(hub);
  const session = await canvasSession(hub, agentId, "plan");
  const [writer, reader] = [await bareViewer(session), await bareViewer(session)];
  const [stored, lost] = updatesOf({ stored: 1, lost: 2 });
  await reader.sync();
  writer.update(stored);
  await expect.poll(() => items(reader.doc).size).toBe(1);

  await inStore(hub, 'alter table "canvasUpdates" rename to hidden');
  writer.update(lost);
  await writer.closed;
  expect((await reader.closed).code).toBe(1013);
  await inStore(hub, 'alter table hidden rename to "canvasUpdates"');

  expect(items(reader.doc).toJSON()).toEqual({ stored: 1 });
  expect(await storedItems(hub, agentId, "plan")).toEqual({ stored: 1 });
});

test("deletes a conversation's canvas with it, and leaves the agent's other canvases open", async () => {
  const hub = await testHub();
  const { agentId, canvases, errors } = await canvasAgent(hub);
  const conversationId = await hub.newConversation(agentId);
  const [canvas, other] = [await canvases.open(conversationId), await canvases.open("plan")];
  const viewer = await stockViewer(hub, agentId, conversationId);
  items(canvas.doc).set("secret", "text");
  await canvas.flush();

  await hub.api("DELETE", `/conversations/${conversationId}`);
  items(canvas.doc).set("late", true);
  await expect(canvas.flush()).rejects.toThrow("there is no conversation");
  await expect.poll(() => viewer.closes).toMatchObject([{ code: 4404 }]);
  await expect(canvases.open(conversationId)).rejects.toThrow("there is no conversation");
  await expect(canvasSession(hub, agentId, conversationId)).rejects.toThrow("404");
  expect(errors).toEqual([]);
  expect(await storedBytes(hub)).toBe(0);

  items(other.doc).set("still", "here");
  await other.flush();
  expect(await storedItems(hub, agentId, "plan")).toEqual({ still: "here" });
});

test("refuses growth past the size limit, but lets a full canvas be rewritten", async () => {
  const hub = await testHub({ limits: { canvasBytes: 10_000 } });
  const { agentId, canvases } = await canvasAgent(hub);
  const canvas = await canvases.open("plan");
  for (const letter of "abc") {
    items(canvas.doc).set("text", letter.repeat(8000));
    await canvas.flush();
  }
  items(canvas.doc).set("more", "d".repeat(8000));
  await expect(canvas.flush()).rejects.toThrow("at most 10000 bytes");
  expect(await storedItems(hub, agentId, "plan")).toEqual({ text: "c".repeat(8000) });
});

test("limits how many canvases an agent stores and joins", async () => {
  const hub = await testHub({ limits: { canvasesPerAgent: 1, canvasesPerSocket: 2 } });
  const { canvases } = await canvasAgent(hub);
  const [first, second] = [await canvases.open("first"), await canvases.open("second")];
  await expect(canvases.open("third")).rejects.toThrow("may join 2 canvases");
  items(first.doc).set("a", 1);
  await first.flush();
  items(second.doc).set("a", 1);
  await expect(second.flush()).rejects.toThrow("may have 1 canvases");
});

test("refuses more items than the limit by name, and a canvas that has more still opens and shrinks", async () => {
  const store = await scratchStore();
  const earlier = await testHub(store);
  const { agentId, canvases } = await canvasAgent(earlier);
  const drawn = await canvases.open("plan");
  for (let index = 0; index < 1000; index++) items(drawn.doc).set(`${index}`, index);
  await drawn.flush();
  drawn.close();
  await earlier.stop();
  const hub = await testHub({ ...store, port: Number(new URL(earlier.url).port), limits: { canvasItems: 100 } });

  const refused = await canvases.open("plan");
  items(refused.doc).set("more", 1);
  await expect(refused.flush()).rejects.toThrow("at most 100 items");
  const canvas = await canvases.open("plan");
  expect(items(canvas.doc).size).toBe(1000);
  canvas.doc.transact(() => {
    for (let index = 0; index < 500; index++) items(canvas.doc).delete(`${index}`);
  });
  await canvas.flush();
  expect(Object.keys(await storedItems(hub, agentId, "plan"))).toHaveLength(500);
});
