import fc from "fast-check";
import { expect, test } from "vitest";
import {
  addShape,
  canvasMaps,
  changeArrow,
  changeShape,
  connectShapes,
  readArrow,
  readCanvas,
  readShape,
} from "waggle-harness";
import * as Y from "yjs";
import { canvasAgent, stockViewer } from "../support/canvas.js";
import { testHub } from "../support/hub.js";

/** As version 0.1.0 stored a canvas: texts are plain strings, and an arrow may have no label. */
function drawWithStrings(doc) {
  const frame = { x: 0, y: 0, width: 200, height: 120 };
  doc.getMap("shapes").set("a", new Y.Map(Object.entries({ kind: "note", text: "milk 🥛", color: "pink", ...frame })));
  doc.getMap("shapes").set("b", new Y.Map(Object.entries({ kind: "box", text: "shop", color: "blue", ...frame })));
  doc.getMap("arrows").set("ab", new Y.Map(Object.entries({ from: "a", to: "b" })));
}

const sendTo = (target, source) => Y.applyUpdate(target, Y.encodeStateAsUpdate(source), "hub");

function peersOf(draw, count = 2) {
  const origin = new Y.Doc();
  draw(origin);
  const peers = Array.from({ length: count }, () => new Y.Doc());
  for (const peer of peers) sendTo(peer, origin);
  return peers;
}

function syncAll(peers) {
  for (const source of peers) for (const target of peers) sendTo(target, source);
}

test("opens a canvas of plain strings whole, and writes nothing to read it or to move a shape", () => {
  const [doc] = peersOf(drawWithStrings);
  changeShape(doc, "a", { ...readShape(doc, "a"), x: 5 });
  expect(readCanvas(doc)).toMatchObject({ shapes: [{ text: "milk 🥛" }, { text: "shop" }], arrows: [{ label: "" }] });
  expect(doc.getMap("shapes").get("a").get("text")).toBe("milk 🥛");
});

test.each([
  ["a new note", (doc) => addShape(doc, { id: "a", text: "milk 🥛" })],
  ["a note stored as a string", drawWithStrings],
])("keeps every character that three peers type into %s, whenever they sync", (_, draw) => {
  const step = fc.record({ peer: fc.nat(2), at: fc.nat(), hears: fc.option(fc.nat(2), { freq: 2 }) });
  const keepsAll = fc.property(fc.array(step, { minLength: 2, maxLength: 20 }), (steps) => {
    const peers = peersOf(draw, 3);
    const typed = steps.map(({ peer, at, hears }, index) => {
      if (hears !== null) sendTo(peers[peer], peers[hears]);
      const characters = [...readShape(peers[peer], "a").text];
      const key = String.fromCharCode(65 + index);
      characters.splice(at % (characters.length + 1), 0, key);
      changeShape(peers[peer], "a", { text: characters.join("") });
      return key;
    });
    syncAll(peers);
    const [text, ...others] = peers.map((peer) => readShape(peer, "a").text);
    expect(others).toEqual([text, text]);
    expect([text.replace(/[A-Z]/g, ""), text.match(/[A-Z]/g).sort()]).toEqual(["milk 🥛", typed]);
  });
  fc.assert(keepsAll, { seed: 4 });
});

test("keeps both labels that two peers first give an arrow", () => {
  const peers = peersOf(drawWithStrings);
  changeArrow(peers[0], "ab", { label: "x" });
  changeArrow(peers[1], "ab", { label: "y" });
  syncAll(peers);
  expect([...readArrow(peers[0], "ab").label].sort()).toEqual(["x", "y"]);
});

test("undoes one's own first edit of a string, and not what another peer typed", () => {
  const peers = peersOf(drawWithStrings);
  const history = new Y.UndoManager(Object.values(canvasMaps(peers[0])));
  changeShape(peers[0], "b", { text: "the shop" });
  changeShape(peers[1], "b", { text: "shops" });
  sendTo(peers[0], peers[1]);
  history.undo();
  expect(readShape(peers[0], "b").text).toBe("shops");
});

test("takes a string that a program sets over shared text, again and again", () => {
  const [doc, program] = peersOf(drawWithStrings);
  for (const suffix of ["s", "ping"]) {
    program.getMap("shapes").get("b").set("text", "shop");
    syncAll([doc, program]);
    changeShape(doc, "b", { text: `shop${suffix}` });
    syncAll([doc, program]);
    expect(program.getMap("shapes").get("b").get("text")).toBe(`shop${suffix}`);
  }
});

test("keeps texts and labels as strings for plain Yjs, and lets a plain write or removal win", () => {
  const [doc] = peersOf((doc) => {
    for (const id of ["a", "b"]) addShape(doc, { id, text: "new" });
    connectShapes(doc, { id: "ab", from: "a", to: "b" });
    changeShape(doc, "b", { text: "edited" });
    changeArrow(doc, "ab", { label: "then" });
  });
  const [a, b, arrow] = [...doc.getMap("shapes").values(), doc.getMap("arrows").get("ab")];
  expect([a.get("text"), b.get("text"), arrow.get("label")]).toEqual(["new", "edited", "then"]);
  b.set("text", "plain");
  arrow.delete("label");
  expect([readShape(doc, "b").text, readArrow(doc, "ab").label]).toEqual(["plain", ""]);
});

test("loses nobody else's characters to undo and redo, whenever peers sync", () => {
  const step = fc.record({
    peer: fc.nat(2),
    hears: fc.option(fc.nat(2), { freq: 2 }),
    action: fc.constantFrom("type", "type", "undo", "redo"),
  });
  const keepsOthers = fc.property(fc.array(step, { maxLength: 25, size: "max" }), (steps) => {
    const peers = peersOf(drawWithStrings, 3);
    const histories = peers.map((doc) => new Y.UndoManager(doc.getMap("shapes"), { captureTimeout: 0 }));
    const [kept, undone] = [peers.map(() => []), peers.map(() => [])];
    for (const [index, { peer, hears, action }] of steps.entries()) {
      if (hears !== null) sendTo(peers[peer], peers[hears]);
      if (action === "type") {
        const key = String.fromCharCode(65 + index);
        changeShape(peers[peer], "b", { text: readShape(peers[peer], "b").text + key });
        kept[peer].push(key);
        undone[peer] = [];
      } else {
        histories[peer][action]();
        const [from, to] = action === "undo" ? [kept, undone] : [undone, kept];
        to[peer].push(...from[peer].splice(-1));
      }
    }
    syncAll(peers);
    for (const doc of peers) expect([...readShape(doc, "b").text].sort()).toEqual([..."shop", ...kept.flat()].sort());
  });
  fc.assert(keepsOthers, { seed: 4, numRuns: 60 });
});

test("agrees on one text when a program writes strings while others type", () => {
  const step = fc.record({ peer: fc.nat(2), hears: fc.option(fc.nat(2), { freq: 2 }) });
  const agrees = fc.property(fc.array(step, { maxLength: 25, size: "max" }), (steps) => {
    const peers = peersOf(drawWithStrings, 3);
    const write = (text) => peers[0].getMap("shapes").get("b").set("text", text);
    const textOf = (doc) => readShape(doc, "b").text;
    for (const [index, { peer, hears }] of steps.entries()) {
      if (hears !== null) sendTo(peers[peer], peers[hears]);
      if (peer === 0) write(`plain ${index}`);
      else changeShape(peers[peer], "b", { text: `${textOf(peers[peer])} ${index}` });
    }
    syncAll(peers);
    expect(new Set(peers.map(textOf)).size).toBe(1);
    write("last");
    syncAll(peers);
    expect(peers.map(textOf)).toEqual(["last", "last", "last"]);
  });
  fc.assert(agrees, { seed: 4, numRuns: 60 });
});

test("stores two first edits of a string that reach the hub together", async () => {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const canvas = await canvases.open("list");
  drawWithStrings(canvas.doc);
  await canvas.flush();
  const viewer = await stockViewer(hub, agentId, "list");
  changeShape(canvas.doc, "b", { text: "the shop" });
  changeShape(viewer.doc, "b", { text: "shops" });
  await expect.poll(() => readShape(canvas.doc, "b").text).toBe("the shops");
  await canvas.flush();
  await hub.stop();
  await hub.start();
  expect(readShape((await stockViewer(hub, agentId, "list")).doc, "b").text).toBe("the shops");
});
