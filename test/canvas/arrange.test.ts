import fc from "fast-check";
import { expect, test, vi } from "vitest";
import {
  addShape,
  arrangeCanvas,
  changeShape,
  connectShapes,
  readCanvas,
  readShape,
  removeFromCanvas,
} from "waggle-harness";
import * as Y from "yjs";
import { canvasAgent, overlap, stockViewer } from "../support/canvas.js";
import { testHub } from "../support/hub.js";

async function agentCanvas() {
  const hub = await testHub();
  const { agentId, canvases, errors } = await canvasAgent(hub);
  const canvas = await canvases.open("plan");
  const stored = async () => {
    await canvas.flush();
    expect(errors).toEqual([]);
    return readCanvas((await stockViewer(hub, agentId, "plan")).doc).shapes;
  };
  return { doc: canvas.doc, stored };
}

const overlaps = (shapes) => shapes.filter((a) => shapes.some((b) => a !== b && overlap(a, b)));

test("lays out what an agent connects along its arrows, before flush resolves", async () => {
  const { doc, stored } = await agentCanvas();
  for (const id of "abcd") addShape(doc, { id, kind: "box" });
  for (const [from, to] of ["dc", "cb", "ba"]) connectShapes(doc, { from, to });
  const shapes = await stored();
  expect(shapes.toSorted((a, b) => a.y - b.y).map(({ id }) => id)).toEqual([..."dcba"]);
  expect(new Set(shapes.map(({ x }) => x)).size).toBe(1);
});

test("leaves alone a shape that was given a place, was moved, or has no arrow", async () => {
  const { doc, stored } = await agentCanvas();
  for (const id of ["anchor", "moved", "alone", "free"]) addShape(doc, { id });
  addShape(doc, { id: "near", near: "anchor" });
  addShape(doc, { id: "fixed", x: -400, y: 0 });
  changeShape(doc, "moved", { x: -400, y: 300 });
  const placed = (shapes) => shapes.filter(({ id }) => id !== "free");
  const before = placed(readCanvas(doc).shapes);
  for (const to of ["anchor", "moved", "near", "fixed"]) connectShapes(doc, { from: "free", to });
  const shapes = await stored();
  expect([placed(shapes), overlaps(shapes)]).toEqual([before, []]);
});

test("keeps the branches of a tree in the order of their ids", async () => {
  const doc = new Y.Doc();
  for (const id of "abcder") addShape(doc, { id });
  for (const to of "abcde") connectShapes(doc, { from: "r", to });
  await arrangeCanvas(doc);
  const branches = readCanvas(doc).shapes.slice(0, 5);
  expect(branches.toSorted((a, b) => a.y - b.y || a.x - b.x)).toEqual(branches);
});

test("starts a cycle at the shape that was added first", async () => {
  const doc = new Y.Doc();
  for (const id of "cab") addShape(doc, { id, kind: "box" });
  for (const [from, to] of ["ca", "ac", "ab", "ba"]) connectShapes(doc, { from, to });
  await arrangeCanvas(doc);
  const { shapes } = readCanvas(doc);
  expect(shapes.toSorted((a, b) => a.y - b.y).map(({ id }) => id)).toEqual([..."cab"]);
});

test("keeps two branches apart although long cycles join them", async () => {
  const doc = new Y.Doc();
  for (const id of "web mob gw auth ord pay inv q mail db cache bank".split(" ")) addShape(doc, { id, kind: "box" });
  const paths = [
    "web gw web",
    "mob gw auth gw ord pay ord inv q ord db",
    "pay bank pay",
    "q mail mob",
    "inv db",
    "auth cache",
  ];
  for (const ids of paths.map((path) => path.split(" ")))
    for (const [index, to] of ids.slice(1).entries()) connectShapes(doc, { from: ids[index], to, label: "calls" });
  await arrangeCanvas(doc);
  const [auth, cache, ord, inv] = ["auth", "cache", "ord", "inv"].map((id) => readShape(doc, id));
  const side = (a, b, c) => Math.sign((b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x));
  const parts = (a, b, c, d) => side(a, b, c) !== side(a, b, d);
  expect(parts(auth, cache, ord, inv) && parts(ord, inv, auth, cache)).toBe(false);
});

test("reads each shape no more often when there are more diagrams to arrange", async () => {
  async function readsForEach(count) {
    const doc = new Y.Doc();
    for (let index = 0; index < count; index++)
      connectShapes(doc, { from: addShape(doc, {}).id, to: addShape(doc, {}).id });
    const get = vi.spyOn(doc.getMap("shapes"), "get");
    await arrangeCanvas(doc);
    const reads = get.mock.calls.length;
    expect(overlaps(readCanvas(doc).shapes)).toEqual([]);
    return reads / count;
  }
  expect(await readsForEach(60)).toBeLessThan(1.5 * (await readsForEach(6)));
});

test("arranges any graph so that no shape covers another", async () => {
  const ids = ["a", "b", "c", "d", "__proto__", "constructor", "\0", "1"];
  const end = fc.constantFrom(...ids);
  const arrow = fc.record({ from: end, to: end, label: fc.string(), id: fc.option(fc.uuid(), { nil: undefined }) });
  const staysClear = fc.asyncProperty(fc.array(arrow, { maxLength: 20, size: "max" }), async (arrows) => {
    const doc = new Y.Doc();
    for (const id of ids) addShape(doc, { id, kind: id < "c" ? "card" : "box" });
    for (const one of arrows) if (one.from !== one.to) connectShapes(doc, one);
    await arrangeCanvas(doc);
    expect(overlaps(readCanvas(doc).shapes)).toEqual([]);
  });
  await fc.assert(staysClear, { seed: 5, numRuns: 50 });
});

test("says that a diagram is too large to arrange, and moves nothing", async () => {
  const doc = new Y.Doc();
  const centre = addShape(doc, {});
  for (let count = 0; count < 1000; count++) connectShapes(doc, { from: centre.id, to: addShape(doc, {}).id });
  await expect(arrangeCanvas(doc)).rejects.toThrow("too large to arrange");
  expect(readShape(doc, centre.id)).toEqual(centre);
});

test("lets the agent go on while it lays out a large diagram, and leaves out a shape that goes meanwhile", async () => {
  const doc = new Y.Doc();
  for (let index = 0; index < 60; index++) addShape(doc, { id: `${index}`, x: 0, y: 0 });
  for (let index = 1; index < 60; index++) connectShapes(doc, { from: `${index >> 1}`, to: `${index}` });
  await arrangeCanvas(new Y.Doc());
  const arranged = arrangeCanvas(doc);
  await new Promise(setImmediate);
  expect(readShape(doc, "59")).toMatchObject({ x: 0, y: 0 });
  removeFromCanvas(doc, "59");
  await arranged;
  expect(new Set(readCanvas(doc).shapes.map(({ x, y }) => `${x} ${y}`)).size).toBe(59);
});
