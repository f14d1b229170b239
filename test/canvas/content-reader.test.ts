import fc from "fast-check";
import { expect, test } from "vitest";
import { addShape, canvasMaps, changeShape, connectShapes, readCanvas } from "waggle-harness";
import * as Y from "yjs";
import { contentReader } from "../../src/console/canvas/content-reader.js";

const id = fc.constantFrom("a", "b", "c");
const edit = fc.oneof(
  fc.tuple(id).map(
    ([id]) =>
      ({ shapes }) =>
        shapes.set(id, new Y.Map([["kind", "box"]])),
  ),
  fc.tuple(id, id, id).map(
    ([id, from, to]) =>
      ({ arrows }) =>
        arrows.set(id, new Y.Map(Object.entries({ from, to }))),
  ),
  fc.tuple(fc.constantFrom("shapes", "arrows"), id).map(
    ([map, id]) =>
      (maps) =>
        maps[map].delete(id),
  ),
  fc
    .tuple(
      fc.constantFrom("shapes", "arrows"),
      id,
      fc.constantFrom("kind", "text", "to"),
      fc.constantFrom("note", "a", 5),
    )
    .map(
      ([map, id, field, value]) =>
        (maps) =>
          maps[map].get(id)?.set(field, value),
    ),
);

test("reads what readCanvas does, after any edits of a peer", () => {
  fc.assert(
    fc.property(fc.array(fc.array(edit, { maxLength: 4 }), { minLength: 10, maxLength: 30 }), (steps) => {
      const [doc, peer] = [new Y.Doc(), new Y.Doc()];
      peer.on("update", (update) => Y.applyUpdate(doc, update));
      const read = contentReader(doc);
      for (const edits of steps) {
        peer.transact(() => edits.map((apply) => apply(canvasMaps(peer))));
        expect(read()).toEqual(readCanvas(doc));
      }
    }),
    { seed: 1 },
  );
});

test("reads again only what has changed", () => {
  const doc = new Y.Doc();
  for (const id of ["a", "b"]) addShape(doc, { id });
  connectShapes(doc, { from: "a", to: "b" });
  const read = contentReader(doc);
  const before = read();
  changeShape(doc, "a", { text: "new" });
  const { shapes, arrows } = read();
  expect(shapes[0].text).toBe("new");
  expect(shapes[1]).toBe(before.shapes[1]);
  expect(arrows[0]).toBe(before.arrows[0]);
});
