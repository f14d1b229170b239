import fc from "fast-check";
import * as encoding from "lib0/encoding";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  CanvasRelayClient,
  canvasRelayJoinFrame,
  decodeCanvasRelayBinary,
  encodeCanvasRelayBinary,
} from "waggle-harness";
import WebSocket from "ws";
import * as Y from "yjs";
import {
  bareViewer,
  canvasAgent,
  canvasSession,
  items,
  STEP_1,
  STEP_2,
  stockViewer,
  storedItems,
  syncMessage,
  UPDATE,
  updatesOf,
} from "../support/canvas.js";
import { testHub } from "../support/hub.js";

/** A canvas that holds `{kept: 1}`, with a viewer who does nothing wrong. */
async function drawnCanvas(options) {
  const hub = await testHub(options);
  const agent = await canvasAgent(hub);
  const bystander = await stockViewer(hub, agent.agentId, "plan");
  const canvas = await agent.canvases.open("plan");
  items(canvas.doc).set("kept", 1);
  await canvas.flush();
  async function expectUntouched() {
    items(bystander.doc).set("later", 2);
    await expect.poll(() => items(canvas.doc).toJSON()).toEqual({ kept: 1, later: 2 });
    expect(await storedItems(hub, agent.agentId, "plan")).toEqual({ kept: 1, later: 2 });
    expect(bystander.closes).toEqual([]);
  }
  return { hub, ...agent, session: await canvasSession(hub, agent.agentId, "plan"), expectUntouched };
}

const varUints = (...numbers) =>
  encoding.encode((encoder) => {
    for (const number of numbers) encoding.writeVarUint(encoder, number);
  });

const awarenessMessage = (json) =>
  encoding.encode((encoder) => {
    const state = Buffer.from(json);
    encoding.writeVarUint(encoder, 1);
    encoding.writeVarUint8Array(encoder, Buffer.concat([varUints(1, 7, 1, state.length), state]));
  });

function nestedMaps(levels) {
  const doc = new Y.Doc();
  doc.transact(() => {
    let map = items(doc);
    for (let depth = 0; depth < levels; depth++) map = map.set("deep", new Y.Map());
  });
  return doc;
}

const [whole] = updatesOf({ intruder: "some text" });

test("closes the sender of an update cut at any byte, and changes nothing", async () => {
  const { session, expectUntouched } = await drawnCanvas();
  for (let length = 0; length < whole.length; length++) {
    const sender = await bareViewer(session);
    sender.update(whole.subarray(0, length));
    expect(await sender.closed).toEqual({ code: 4400, reason: expect.stringContaining("malformed") });
  }
  await expectUntouched();
});

test("closes a viewer for each kind of bad frame", async () => {
  const { session, expectUntouched } = await drawnCanvas({ limits: { canvasFrameBytes: 100_000 } });
  const cases = [
    ["hello", 4400, "binary frames only"],
    [new Uint8Array(), 4400, "malformed"],
    [Uint8Array.of(9), 4400, "type is unknown"],
    [syncMessage(STEP_1, Uint8Array.of(5)), 4400, "malformed"],
    [Buffer.concat([syncMessage(UPDATE, whole), Uint8Array.of(0)]), 4400, "bytes follow"],
    // One string of client 7, whose left neighbour is said to be itself.
    [syncMessage(UPDATE, Uint8Array.of(1, 1, 7, 0, 0x84, 7, 0, 1, 97, 0)), 4400, "comes after it"],
    [syncMessage(UPDATE, Y.encodeStateAsUpdate(nestedMaps(257))), 4400, "256 levels"],
    [awarenessMessage("{"), 4400, "not JSON"],
    [awarenessMessage(JSON.stringify("x".repeat(70_000))), 4413, "awareness state"],
    [new Uint8Array(100_001), 1009, "may hold 100000 bytes"],
  ];
  for (const [frame, code, reason] of cases) {
    const sender = await bareViewer(session);
    sender.socket.send(frame);
    expect(await sender.closed).toEqual({ code, reason: expect.stringContaining(reason) });
  }
  await expectUntouched();
});

test("stores a burst up to an update that decodes but throws when applied", async () => {
  const { hub, agentId, session } = await drawnCanvas();
  // Maps within maps, and the deletion of the outermost: Yjs recurses until its stack ends.
  const doc = nestedMaps(12_000);
  const poison = Buffer.concat([Y.encodeStateAsUpdate(doc).subarray(0, -1), varUints(1, doc.clientID, 1, 0, 1)]);
  const [before, after] = updatesOf({ before: 1, after: 2 });
  const [sender, other] = [await bareViewer(session), await bareViewer(session)];
  for (const update of [before, poison, after]) sender.update(update);
  other.update(updatesOf({ other: 3 })[0]);
  expect(await sender.closed).toEqual({ code: 4400, reason: expect.stringContaining("does not fit") });
  await other.sync();
  await hub.restart();
  expect(await storedItems(hub, agentId, "plan")).toEqual({ kept: 1, before: 1, other: 3 });
});

test("still opens after updates with random bytes changed", async () => {
  const { hub, agentId, session } = await drawnCanvas();
  const doc = new Y.Doc();
  doc.clientID = 7;
  doc.getText("text").insert(0, "some text", { bold: true });
  doc.getText("text").delete(2, 3);
  doc.getArray("list").push([1, new Y.Map([["a", "b"]]), Uint8Array.of(1)]);
  const update = Y.encodeStateAsUpdate(doc);
  const mutation = fc.tuple(fc.nat(update.length - 1), fc.oneof(fc.nat(12), fc.nat(255)));
  for (const [at, byte] of fc.sample(mutation, { seed: 4, numRuns: 100 })) {
    const sender = await bareViewer(session);
    sender.update(update.with(at, byte));
    sender.socket.close();
    await sender.closed;
  }
  await hub.restart();
  expect(await storedItems(hub, agentId, "plan")).toEqual({ kept: 1 });
});

/** A plain `CanvasRelayClient` without a token. */
async function plainAgent(hub, keys) {
  const frames = [];
  const socketFactory = vi.fn((url, headers) => new WebSocket(url, { headers }));
  const options = { relayUrl: hub.url, keys, socketFactory };
  const closed = new Promise((onClose) => Object.assign(options, { onClose }));
  const client = new CanvasRelayClient(options);
  onTestFinished(() => client.close());
  await client.connect((frame) => frames.push(frame));
  return { client, socket: socketFactory.mock.results[0].value, frames, closed };
}

test("serves a plain client, which gets nothing after it has left", async () => {
  const { hub, keys, canvases } = await drawnCanvas();
  const { client, frames } = await plainAgent(hub, keys);
  const received = (id, type) =>
    frames
      .map(decodeCanvasRelayBinary)
      .filter(({ canvasId, payload }) => canvasId === id && payload[0] === 0 && payload[1] === type);
  client.join("plan");
  client.sendBinary("plan", syncMessage(UPDATE, whole));
  client.leave("plan");
  const canvas = await canvases.open("plan");
  await expect.poll(() => items(canvas.doc).has("intruder")).toBe(true);
  client.join("other");
  await expect.poll(() => received("other", STEP_1)).toHaveLength(1);

  items(canvas.doc).set("unheard", true);
  await canvas.flush();
  client.sendBinary("other", syncMessage(STEP_1, Uint8Array.of(0)));
  await expect.poll(() => received("other", STEP_2)).toHaveLength(1);
  expect(received("plan", UPDATE)).toEqual([]);
});

test("closes a plain client for each kind of bad frame", async () => {
  const { hub, keys, expectUntouched } = await drawnCanvas();
  const foreign = await hub.newConversation((await canvasAgent(hub)).agentId);
  const update = (id, bytes) => encodeCanvasRelayBinary(id, syncMessage(UPDATE, bytes));
  const cases = [
    [["not json"], 4400, "not JSON"],
    [['{"type":"dance","canvasId":"plan"}'], 4400, "type"],
    [[canvasRelayJoinFrame("")], 4400, "canvasId"],
    [[canvasRelayJoinFrame("画".repeat(86))], 4400, "255 bytes"],
    [[canvasRelayJoinFrame("a\0b")], 4400, "control character"],
    [[new Uint8Array()], 4400, "canvas id"],
    [[Uint8Array.of(9, 97)], 4400, "ends within"],
    [[update("plan", whole)], 4403, "join a canvas"],
    [[canvasRelayJoinFrame("plan"), update("plan", whole.subarray(0, -1))], 4400, "malformed"],
    [[canvasRelayJoinFrame(foreign), update(foreign, whole)], 4404, "no conversation"],
    [[canvasRelayJoinFrame("conv_unknown")], 4404, "no conversation"],
  ];
  for (const [frames, code, reason] of cases) {
    const { socket, closed } = await plainAgent(hub, keys);
    for (const frame of frames) socket.send(frame);
    expect(await closed).toEqual({ code, reason: expect.stringContaining(reason) });
  }
  await expectUntouched();
});

test("an edit that is too large for a frame ends its canvas for good, and the agent's others lose nothing", async () => {
  const { canvases } = await drawnCanvas({ limits: { canvasFrameBytes: 10_000 } });
  const sizes = { large: 20_000, small: 10, larger: 30_000 };
  const open = await Promise.all(Object.keys(sizes).map((id) => canvases.open(id)));
  for (const { id, doc } of open) items(doc).set("text", "x".repeat(sizes[id]));
  const outcomes = await Promise.all(open.map((canvas) => canvas.flush().catch(({ message }) => message)));
  expect(outcomes).toEqual([
    expect.stringMatching(/"large".*1009/),
    undefined,
    expect.stringMatching(/"larger".*1009/),
  ]);

  for (const canvas of open) canvas.close();
  expect(items((await canvases.open("large")).doc).size).toBe(0);
  expect(items((await canvases.open("small")).doc).get("text")).toHaveLength(10);
});
