import { cpSync, rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { canvasAgent, items, stockViewer, storedItems } from "../support/canvas.js";
import { ADMIN_KEY, scratchFolder, testHub } from "../support/hub.js";
import { eventually } from "../support/process.js";

test("peers that ran through the restoring of a backup bring back what it lacks, and equal the store", async () => {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const app = await createClient({ hubUrl: hub.url, token: ADMIN_KEY }).openCanvas({ agentId, canvasId: "plan" });
  onTestFinished(app.close);
  const [agent, stock] = [await canvases.open("plan"), await stockViewer(hub, agentId, "plan")];
  const docs = [app.doc, agent.doc, stock.doc];
  const everywhere = (expected) =>
    eventually(() => expect(docs.map((doc) => items(doc).toJSON())).toEqual(docs.map(() => expected)));
  for (const key of ["kept", "removed"]) items(agent.doc).set(key, 0);
  await everywhere({ kept: 0, removed: 0 });

  const backup = scratchFolder();
  await hub.stop();
  cpSync(hub.dataDir, backup, { recursive: true });
  await hub.start();
  items(app.doc).delete("removed");
  items(stock.doc).set("later", 1);
  await everywhere({ kept: 0, later: 1 });
  await hub.stop();
  rmSync(hub.dataDir, { recursive: true });
  cpSync(backup, hub.dataDir, { recursive: true });
  for (const [index, doc] of docs.entries()) items(doc).set(`offline ${index}`, index);
  await hub.start();

  const expected = { kept: 0, later: 1, "offline 0": 0, "offline 1": 1, "offline 2": 2 };
  await everywhere(expected);
  expect(await storedItems(hub, agentId, "plan")).toEqual(expected);
});
