import fc from "fast-check";
import { expect, test, vi } from "vitest";
import {
  addShape,
  changeArrow,
  changeShape,
  connectShapes,
  readCanvas,
  readShape,
  removeFromCanvas,
  SHAPE_KINDS,
} from "waggle-harness";
import * as client from "waggle-harness/client";
import * as Y from "yjs";
import { overlap } from "../support/canvas.js";

function exchange(a, b) {
  Y.applyUpdate(a, Y.encodeStateAsUpdate(b));
  Y.applyUpdate(b, Y.encodeStateAsUpdate(a));
}

function twoBoxes() {
  const doc = new Y.Doc();
  addShape(doc, { id: "a", kind: "box", text: "Plan" });
  addShape(doc, { id: "b", kind: "box", text: "Build", near: "a" });
  return { doc, arrow: connectShapes(doc, { from: "a", to: "b", label: "then" }) };
}

test("stores shapes and arrows in the documented layout", () => {
  const { doc } = twoBoxes();
  expect(doc.toJSON()).toEqual({
    shapes: {
      a: { kind: "box", text: "Plan", color: "blue", x: 0, y: 0, width: 200, height: 56 },
      b: { kind: "box", text: "Build", color: "blue", x: 320, y: 0, width: 200, height: 56 },
    },
    arrows: { "a->b": { from: "a", to: "b", label: "then" } },
  });
  expect(client.readCanvas(doc)).toEqual(readCanvas(doc));
});

test("draws once when told twice, and leaves a shape where a person put it", () => {
  const { doc } = twoBoxes();
  changeShape(doc, "b", { x: -500, y: 40 });
  addShape(doc, { id: "b", kind: "box", text: "Ship", near: "a" });
  connectShapes(doc, { from: "a", to: "b" });
  expect(readCanvas(doc)).toMatchObject({
    shapes: [{ id: "a" }, { text: "Ship", x: -500, y: 40 }],
    arrows: [{ label: "then" }],
  });
});

test("relabels an arrow, and removes it with either shape", () => {
  const { doc, arrow } = twoBoxes();
  expect(changeArrow(doc, arrow.id, { label: "next" })).toEqual({ ...arrow, label: "next" });
  expect(removeFromCanvas(doc, ["b", "never there"])).toBe(1);
  expect(doc.getMap("arrows").size).toBe(0);
  expect(readCanvas(doc).shapes.map(({ id }) => id)).toEqual(["a"]);
});

test("keeps both of two changes to different fields, and hides an arrow to a shape removed meanwhile", () => {
  const { doc } = twoBoxes();
  const other = new Y.Doc();
  exchange(doc, other);
  changeShape(doc, "a", { ...readShape(doc, "a"), x: 77 });
  changeShape(other, "a", { text: "half \ud83d" });
  removeFromCanvas(doc, "b");
  connectShapes(other, { from: "b", to: "a" });
  exchange(doc, other);
  expect(readCanvas(doc)).toMatchObject({ shapes: [{ x: 77, text: "half \ufffd" }], arrows: [] });
  expect(readCanvas(other)).toEqual(readCanvas(doc));
});

test("makes a shape taller for longer text", () => {
  const doc = new Y.Doc();
  expect(addShape(doc, { text: "line\n".repeat(12) }).height).toBeGreaterThan(addShape(doc, { text: "line" }).height);
});

test.each([
  [(doc) => addShape(doc, { kind: "star" }), "kind must be one of note, card, box"],
  [(doc) => addShape(doc, { color: "url(x)" }), "color must be one of"],
  [(doc) => addShape(doc, { text: 5 }), "text must be a string"],
  [(doc) => addShape(doc, { x: 5 }), "both x and y"],
  [(doc) => addShape(doc, { id: "" }), "not empty"],
  [(doc) => addShape(doc, { near: "c" }), 'no shape "c"'],
  [(doc) => addShape(doc, { near: { x: 1 } }), "y must be a number"],
  [(doc) => changeShape(doc, "a", { text: "new", width: Number.NaN }), "width must be a number"],
  [(doc) => changeShape(doc, "c", { x: 1 }), 'no shape "c"'],
  [(doc) => connectShapes(doc, { from: "a", to: "c" }), 'no shape "c"'],
  [(doc) => connectShapes(doc, { from: "a", to: "a" }), "two different shapes"],
  [(doc) => changeArrow(doc, "c", { label: "x" }), 'no arrow "c"'],
])("refuses a bad edit and changes nothing: %#", (edit, message) => {
  const { doc } = twoBoxes();
  const before = doc.toJSON();
  expect(() => edit(doc)).toThrow(message);
  expect(doc.toJSON()).toEqual(before);
});

test("never places a shape on another, whoever has moved or added what", () => {
  const coordinate = fc.integer({ min: -300, max: 1200 });
  const side = fc.integer({ min: 40, max: 900 });
  const step = fc.record({
    action: fc.constantFrom("add", "near", "point", "fixed", "move", "remote"),
    kind: fc.constantFrom(...SHAPE_KINDS),
    frame: fc.record({ x: coordinate, y: coordinate, width: side, height: side }),
    pick: fc.nat(),
  });
  const staysClear = fc.property(
    fc.array(step, { maxLength: 30, size: "max" }),
    fc.boolean(),
    (steps, inOneTransaction) => {
      const { doc } = twoBoxes();
      const run = () => {
        for (const { action, kind, frame, pick } of steps) {
          const { shapes } = readCanvas(doc);
          const { id } = shapes[pick % shapes.length];
          if (action === "fixed") addShape(doc, frame);
          else if (action === "move" || (action === "remote" && inOneTransaction)) changeShape(doc, id, frame);
          else if (action === "remote") {
            const other = new Y.Doc();
            addShape(other, frame);
            exchange(doc, other);
          } else {
            const near = { near: id, point: frame }[action];
            const added = addShape(doc, { kind, near, width: frame.width, height: frame.height });
            expect(shapes.filter((shape) => overlap(shape, added))).toEqual([]);
          }
        }
      };
      if (inOneTransaction) doc.transact(run);
      else run();
    },
  );
  fc.assert(staysClear, { seed: 2 });
});

test("places 10,000 shapes, each in a spot of its own", () => {
  const { doc } = twoBoxes();
  for (let count = 0; count < 10_000; count++) addShape(doc, { near: count % 2 ? "a" : undefined });
  expect(new Set(readCanvas(doc).shapes.map(({ x, y }) => `${x},${y}`)).size).toBe(10_002);
});

test("reads and edits a canvas in which another peer has written junk", () => {
  const junk = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.double(), fc.constantFrom("a", "b", ...SHAPE_KINDS));
  const names = fc.constantFrom("kind", "text", "color", "x", "y", "width", "height", "from", "to", "label");
  const write = fc.tuple(
    fc.constantFrom("shapes", "arrows"),
    fc.constantFrom("a", "b", "a->b"),
    fc.option(names),
    junk,
  );
  const survives = fc.property(fc.array(write), (writes) => {
    const { doc } = twoBoxes();
    for (const [map, id, name, value] of writes) {
      const fields = doc.getMap(map).get(id);
      if (name && fields instanceof Y.Map) fields.set(name, value);
      else doc.getMap(map).set(id, value);
    }
    const added = addShape(doc, { id: "c", near: readShape(doc, "a")?.id });
    const { shapes, arrows } = readCanvas(doc);
    expect(shapes).toContainEqual(added);
    // What is read is valid input again.
    for (const shape of shapes) expect(addShape(new Y.Doc(), shape)).toEqual(shape);
    for (const arrow of arrows) expect(connectShapes(doc, arrow)).toEqual(arrow);
  });
  fc.assert(survives, { seed: 3, numRuns: 300 });
});

test("does not read the whole canvas again for a change that moves nothing", () => {
  const { doc } = twoBoxes();
  const surveys = vi.spyOn(doc.getMap("shapes"), "keys");
  for (let count = 0; count < 50; count++) changeShape(doc, addShape(doc, {}).id, { text: "done", color: "green" });
  expect(surveys.mock.calls.length).toBeLessThan(2);
});
