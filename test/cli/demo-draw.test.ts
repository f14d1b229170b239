import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { changeShape, readCanvas, readShape } from "waggle-harness/client";
import { folderWith, startDemo } from "./waggle.js";

test("a second drawing keeps what the user has renamed, moved or resized, and updates the rest", async () => {
  const root = folderWith({ "src/a.ts": "", "docs/b.md": "", "old/c.md": "" });
  const { waggle, ask, client, agentId } = await startDemo(root);
  const { doc, flush, close } = await client.openCanvas({ agentId, canvasId: (await ask("draw")).conversationId });
  onTestFinished(close);
  changeShape(doc, "folder:src", { text: "The code" });
  changeShape(doc, "folder:old", { text: "Ask before deleting" });
  const moved = changeShape(doc, "folder:docs", { x: -700, y: 40, width: 333 });
  await flush();

  writeFileSync(join(root, "docs/new.md"), "");
  rmSync(join(root, "old"), { recursive: true });
  await waggle.run(["ask", "demo", "--continue", "draw"]);
  await expect.poll(() => readShape(doc, "folder:docs")).toEqual({ ...moved, text: "docs/\n· b.md\n· new.md" });
  const texts = readCanvas(doc).shapes.map(({ text }) => text);
  expect(texts).toEqual(expect.arrayContaining(["The code", "Ask before deleting"]));
});
