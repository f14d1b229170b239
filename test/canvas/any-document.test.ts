// The hub reads, cuts and compacts Yjs updates by itself, so what it gives back is compared with Yjs.

import fc from "fast-check";
import { expect, test } from "vitest";
import * as Y from "yjs";
import { bareViewer, canvasAgent, canvasSession, items } from "../support/canvas.js";
import { testHub } from "../support/hub.js";

const WORDS = ["a", "é画", "😀😀", "x😀".repeat(7000)];
const VALUES = [1, -2.5, 1e100, "é", null, true, [1, { a: [] }], Uint8Array.of(1, 2), "v".repeat(20_000)];
const pick = (list, number) => list[number % list.length];

function nested(doc, number, Type) {
  const key = `${Type.name} ${number % 2}`;
  return items(doc).get(key) ?? items(doc).set(key, new Type());
}

const EDITS = [
  (doc, a, b) => items(doc).set(`${a % 4}`, pick(VALUES, b)),
  (doc, a) => items(doc).delete(pick([...items(doc).keys()], a)),
  (doc, a, b) => nested(doc, a, Y.Map).set(`${b % 3}`, b % 2 ? new Y.Map([["deep", b]]) : b),
  (doc, a, b) => nested(doc, a, Y.Text).insert(0, pick(WORDS, b)),
  (doc, a, b) => doc.getText("text").insert(a % (doc.getText("text").length + 1), pick(WORDS, b)),
  (doc, a) => doc.getText("text").insert(doc.getText("text").length, pick(WORDS, a)),
  (doc, a, b) =>
    doc.getText("text").length > 9 && doc.getText("text").delete(a % (doc.getText("text").length - 9), b % 9),
  (doc, a) => nested(doc, a, Y.Text).insertEmbed(0, { image: a }, { bold: true }),
  (doc, a, b) => doc.getArray("list").insert(a % (doc.getArray("list").length + 1), VALUES.slice(b % 9)),
  (doc, a) => doc.getArray("list").length > 1 && doc.getArray("list").delete(a % (doc.getArray("list").length - 1), 2),
  (doc, a) => doc.getXmlFragment("xml").insert(0, [new Y.XmlElement(`e${a}`), new Y.XmlText("text")]),
];

const contentOf = (doc) => ({
  items: items(doc).toJSON(),
  text: doc.getText("text").toString(),
  list: doc.getArray("list").toJSON(),
  xml: doc.getXmlFragment("xml").toString(),
  state: Y.decodeStateVector(Y.encodeStateVector(doc)),
  isWhole: !doc.store.pendingStructs && !doc.store.pendingDs,
});

const step = fc.tuple(fc.nat(2), fc.nat(EDITS.length + 3), fc.nat(), fc.nat());

test("gives every peer the document that Yjs makes of the same edits", { timeout: 120_000 }, async () => {
  const hub = await testHub();
  const { agentId } = await canvasAgent(hub);
  let count = 0;
  const property = fc.asyncProperty(fc.array(step, { maxLength: 150, size: "max" }), async (steps) => {
    const session = await canvasSession(hub, agentId, `canvas ${count++}`);
    const [sender, watcher] = [await bareViewer(session), await bareViewer(session)];
    const docs = [1, 2, 3].map((clientID) => Object.assign(new Y.Doc(), { clientID }));
    const halfway = new Y.Doc();
    for (const [index, [who, what, a, b]] of steps.entries()) {
      const doc = docs[who];
      if (what < EDITS.length) EDITS[what](doc, a, b);
      else if (what % 2) Y.applyUpdate(doc, Y.encodeStateAsUpdate(pick(docs, a)));
      else sender.update(Y.encodeStateAsUpdate(doc));
      if (index === steps.length >> 1) Y.applyUpdate(halfway, Y.encodeStateAsUpdate(doc));
    }
    const expected = new Y.Doc();
    for (const doc of docs) {
      sender.update(Y.encodeStateAsUpdate(doc));
      Y.applyUpdate(expected, Y.encodeStateAsUpdate(doc));
    }
    await sender.sync();
    await watcher.sync();
    expect(contentOf(watcher.doc)).toEqual(contentOf(expected));

    // So much waste that the canvas is compacted.
    const waste = Object.assign(new Y.Doc(), { clientID: 4 });
    for (const value of [new Uint8Array(400_000), 1]) {
      items(waste).set("waste", value);
      sender.update(Y.encodeStateAsUpdate(waste));
      await sender.sync();
    }
    Y.applyUpdate(expected, Y.encodeStateAsUpdate(waste));
    for (const viewer of [sender, watcher]) viewer.socket.close();
    await Promise.all([sender.closed, watcher.closed]);
    for (const known of [new Y.Doc(), halfway]) {
      const late = await bareViewer(session);
      Y.applyUpdate(late.doc, Y.encodeStateAsUpdate(known));
      await late.sync();
      late.socket.close();
      expect(contentOf(late.doc)).toEqual(contentOf(expected));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 10, endOnFailure: true });
});
