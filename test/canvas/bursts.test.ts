import fc from "fast-check";
import { expect, test } from "vitest";
import { canvasAgent, items, storedItems } from "../support/canvas.js";
import { testHub } from "../support/hub.js";
import { slowLink } from "../support/proxy.js";

const edit = fc.tuple(fc.nat(40).map(String), fc.option(fc.nat()));
const burst = fc.array(edit, { maxLength: 400, size: "max" });

test("any bursts of edits and deletions are stored whole, after a flush and after a close in the same run", async () => {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  let count = 0;
  const property = fc.asyncProperty(fc.array(burst, { maxLength: 3 }), burst, async (flushed, last) => {
    const id = `canvas-${count++}`;
    const canvas = await canvases.open(id);
    const map = items(canvas.doc);
    const apply = (edits) => {
      for (const [key, value] of edits) value === null ? map.delete(key) : map.set(key, value);
    };
    for (const edits of flushed) {
      apply(edits);
      await canvas.flush();
      expect(await storedItems(hub, agentId, id)).toEqual(map.toJSON());
    }
    apply(last);
    canvas.close();
    await expect.poll(() => storedItems(hub, agentId, id)).toEqual(map.toJSON());
  });
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test("a short burst on a large canvas sends far less than the canvas", async () => {
  const hub = await testHub();
  const link = await slowLink(hub.url);
  const { canvases } = await canvasAgent(hub, { hubUrl: link.url });
  const { doc, flush } = await canvases.open("plan");
  async function bytesFor(edits) {
    const before = link.bytes.up;
    for (let index = 0; index < edits; index++) items(doc).set(`${edits} ${index}`, index);
    await flush();
    return link.bytes.up - before;
  }
  const canvasBytes = await bytesFor(10_000);
  expect(await bytesFor(200)).toBeLessThan(canvasBytes / 10);
});

test("a burst that outgrows a canvas ends that canvas, and not the agent's socket", async () => {
  const size = 5 * 1024 * 1024;
  const { canvases } = await canvasAgent(await testHub({ limits: { canvasBytes: size, canvasFrameBytes: size } }));
  const [full, other] = [await canvases.open("full"), await canvases.open("other")];
  for (let index = 0; index < 300; index++) items(full.doc).set(`${index}`, "x".repeat(30_000));
  await expect(full.flush()).rejects.toMatchObject({ code: "too_large" });
  items(other.doc).set("still", "open");
  await other.flush();
});

test("a burst is cut by its real size, also when its first edits are tiny", async () => {
  const hub = await testHub({ limits: { canvasFrameBytes: 600_000 } });
  const { agentId, canvases } = await canvasAgent(hub);
  const { doc, flush } = await canvases.open("plan");
  for (let index = 0; index < 1500; index++) items(doc).set(`${index}`, "x".repeat(index < 100 ? 1 : 1000));
  for (let index = 0; index < 1500; index++) doc.getText("notes").insert(index * 1000, "y".repeat(1000));
  await flush();
  expect(await storedItems(hub, agentId, "plan")).toEqual(items(doc).toJSON());
});
