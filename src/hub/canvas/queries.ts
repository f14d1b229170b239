import { query } from "../storage/query.js";
import type { CanvasRow, CanvasUpdateRow } from "../storage/tables.js";

/** Canvas ids are an agent's own: two agents' canvases of one id have nothing in common. */
export interface CanvasKey {
  agentId: string;
  canvasId: string;
}

/** The conversation whose canvas this is, if the id has the form of one. */
export const conversationOf = (canvasId: string): string | undefined =>
  canvasId.startsWith("conv_") ? canvasId : undefined;

export const ROWS_PER_READ = 128;

export const canvasHead = query((db, p: CanvasKey) =>
  db
    .selectFrom("canvases")
    .select(["version", "size", "ownerId", "isShared"])
    .where("agentId", "=", p.agentId)
    .where("id", "=", p.canvasId),
);

export const countCanvases = query((db, p: { agentId: string }) =>
  db.selectFrom("canvases").select(db.fn.countAll<number>().as("count")).where("agentId", "=", p.agentId),
);

export const insertCanvas = query((db, row: CanvasRow) => db.insertInto("canvases").values(row));

export const advanceCanvas = query((db, p: CanvasKey & { from: number; version: number; size: number }) =>
  db
    .updateTable("canvases")
    .set({ version: p.version, size: p.size })
    .where("agentId", "=", p.agentId)
    .where("id", "=", p.canvasId)
    .where("version", "=", p.from),
);

export const adoptCanvas = query((db, p: CanvasKey & { ownerId: string }) =>
  db.updateTable("canvases").set({ ownerId: p.ownerId }).where("agentId", "=", p.agentId).where("id", "=", p.canvasId),
);

export const shareCanvas = query((db, p: CanvasKey) =>
  db.updateTable("canvases").set({ isShared: 1 }).where("agentId", "=", p.agentId).where("id", "=", p.canvasId),
);

const following = (limit: number) =>
  query((db, p: CanvasKey & { version: number }) =>
    db
      .selectFrom("canvasUpdates")
      .select(["sequence", "bytes"])
      .where("agentId", "=", p.agentId)
      .where("canvasId", "=", p.canvasId)
      .where("sequence", ">", p.version)
      .orderBy("sequence")
      .limit(limit),
  );
export const updatesAfter = following(ROWS_PER_READ);
export const updateAfter = following(1);

export const insertUpdate = query((db, row: CanvasUpdateRow) => db.insertInto("canvasUpdates").values(row));

export const newestSizesUpTo = query((db, p: CanvasKey & { last: number }) =>
  db
    .selectFrom("canvasUpdates")
    .select(["sequence", db.fn<number>("length", ["bytes"]).as("length")])
    .where("agentId", "=", p.agentId)
    .where("canvasId", "=", p.canvasId)
    .where("sequence", "<=", p.last)
    .orderBy("sequence", "desc")
    .limit(ROWS_PER_READ),
);

export const removeUpdates = query((db, p: CanvasKey & { first: number; last: number }) =>
  db
    .deleteFrom("canvasUpdates")
    .where("agentId", "=", p.agentId)
    .where("canvasId", "=", p.canvasId)
    .where("sequence", ">=", p.first)
    .where("sequence", "<=", p.last),
);
