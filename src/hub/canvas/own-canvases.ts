// The named canvases that count against a user, for that user's export and deletion.

import type { Topic } from "../bus/bus.js";
import type { Core } from "../core.js";
import { type Query, query } from "../storage/query.js";
import { takeForCommit } from "./canvas-rows.js";
import { type CanvasKey, newestSizesUpTo, removeUpdates } from "./queries.js";

export const CANVAS_DELETED: Topic<CanvasKey> = { name: "canvas deletions" };

export const canvasesOf = query((db, p: { userId: string }) =>
  db.selectFrom("canvases").select(["agentId", "id as canvasId", "isShared"]).where("ownerId", "=", p.userId),
);

const disown = query((db, p: CanvasKey) =>
  db.updateTable("canvases").set({ ownerId: null }).where("agentId", "=", p.agentId).where("id", "=", p.canvasId),
);

const deleteCanvas = query((db, p: CanvasKey) =>
  db.deleteFrom("canvases").where("agentId", "=", p.agentId).where("id", "=", p.canvasId),
);

/** Deletes those that are the user's work alone. The others stay, and count against whoever draws next. */
export async function deleteOwnCanvases(core: Core, userId: string, guard: Query): Promise<void> {
  const { store, bus } = core;
  for (const { isShared, ...key } of await store.read(canvasesOf({ userId }))) {
    if (isShared) {
      await store.commit([guard, disown(key)]);
      continue;
    }
    for (;;) {
      const { taken } = takeForCommit(await store.read(newestSizesUpTo({ ...key, last: Number.MAX_SAFE_INTEGER })));
      const [first, last] = [taken.at(-1)?.sequence, taken[0]?.sequence];
      if (first === undefined || last === undefined) break;
      await store.commit([guard, removeUpdates({ ...key, first, last })]);
    }
    await store.commit([guard, deleteCanvas(key)]);
    bus.publish(CANVAS_DELETED, key);
  }
}
