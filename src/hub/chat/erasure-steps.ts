// The rows that a clear or a delete removes, table by table.

import { sql } from "kysely";
import { EMPTY_COLUMNS } from "../ledger/stored-message.js";
import { deleteBlob, deleteSlice, ERASED } from "../storage/blobs.js";
import { adHoc, type Query, query } from "../storage/query.js";
import type { ErasureRow, MessageRow, Tables } from "../storage/tables.js";

/** The most rows that one commit removes. */
const SLICE_ROWS = 250;

export interface ErasureStep<Row extends { size: number } = { size: number }> {
  table: keyof Tables;
  /** Some of the rows that are left. `last` is the one that was removed last. */
  next(erasure: ErasureRow, last?: Row): Query<Row>;
  remove(row: Row, erasure: ErasureRow): Query;
}

const step = <Row extends { size: number }>(declared: ErasureStep<Row>): ErasureStep => declared;

/** Both databases know it without reading the bytes. */
const SIZE_OF_BYTES = sql<number>`length(bytes)`.as("size");

// SQLite shrinks its file by moving the last pages into free ones. With the newest gone first, fewer have to move.
const erasedSlices = (p: ErasureRow) =>
  adHoc((db, dialect) =>
    db
      .selectFrom("blobs")
      .innerJoin("blobSlices", "blobId", "id")
      .select(["id", "start", SIZE_OF_BYTES])
      .where("conversationId", "=", p.conversationId)
      .where("expiresAt", "=", ERASED)
      .$if(dialect === "sqlite", (select) => select.orderBy(sql`blobs.rowid`, "desc").orderBy("start", "desc"))
      .limit(SLICE_ROWS),
  );

const erasedBlobs = query((db, p: ErasureRow) =>
  db
    .selectFrom("blobs")
    .select(["id", sql<number>`0`.as("size")])
    .where("conversationId", "=", p.conversationId)
    .where("expiresAt", "=", ERASED)
    .limit(SLICE_ROWS),
);

const erasedAttachments = query((db, p: ErasureRow) =>
  db
    .selectFrom("attachments")
    .select(["id", SIZE_OF_BYTES])
    .where("conversationId", "=", p.conversationId)
    .where("historyGeneration", "<", p.historyGeneration)
    .limit(SLICE_ROWS),
);

const deleteAttachment = query((db, p: { id: string }) => db.deleteFrom("attachments").where("id", "=", p.id));

const messagesBefore = (alsoCleared: boolean) =>
  query((db, p: ErasureRow & { before: number }) =>
    db
      .selectFrom("messages")
      .select(["id", "offset", "role", "size"])
      .where("conversationId", "=", p.conversationId)
      .$if(!alsoCleared, (select) => select.where("clearId", "is", null))
      .where("offset", "<", p.before)
      .orderBy("offset", "desc")
      .limit(SLICE_ROWS),
  );
const everyMessage = messagesBefore(true);
const unclearedMessages = messagesBefore(false);

type MessageKey = { conversationId: string; id: string };

const deleteMessage = query((db, p: MessageKey) =>
  db.deleteFrom("messages").where("conversationId", "=", p.conversationId).where("id", "=", p.id),
);

const emptyMessage = query((db, p: MessageKey & { clearId: string }) =>
  db
    .updateTable("messages")
    .set({ ...EMPTY_COLUMNS, clearId: p.clearId })
    .where("conversationId", "=", p.conversationId)
    .where("id", "=", p.id),
);

const erasedCanvasUpdates = query((db, p: ErasureRow) =>
  db
    .selectFrom("canvasUpdates")
    .select(["sequence", SIZE_OF_BYTES])
    .where("agentId", "=", p.agentId)
    .where("canvasId", "=", p.conversationId)
    .orderBy("sequence", "desc")
    .limit(SLICE_ROWS),
);

const deleteCanvasUpdate = query((db, p: ErasureRow & { sequence: number }) =>
  db
    .deleteFrom("canvasUpdates")
    .where("agentId", "=", p.agentId)
    .where("canvasId", "=", p.conversationId)
    .where("sequence", "=", p.sequence),
);

const erasedShares = query((db, p: ErasureRow) =>
  db
    .selectFrom("credentials")
    .select(["id", sql<number>`length(claims)`.as("size")])
    .where("conversationId", "=", p.conversationId)
    .limit(SLICE_ROWS),
);

const deleteShare = query((db, p: { id: string }) => db.deleteFrom("credentials").where("id", "=", p.id));

// A passage is small, but each of its terms is a change to the index. The title's has gone with the clear itself.
const erasedPassages = query((db, p: ErasureRow) =>
  db
    .selectFrom("passages")
    .select(["id", sql<number>`128 * length(terms)`.as("size")])
    .where("conversationId", "=", p.conversationId)
    .where("offset", ">", 0)
    .where("offset", "<=", p.boundaryOffset)
    .limit(SLICE_ROWS),
);

const deletePassage = query((db, p: { id: number }) => db.deleteFrom("passages").where("id", "=", p.id));

const STEPS_BEFORE_MESSAGES = [
  step({ table: "passages", next: erasedPassages, remove: ({ id }) => deletePassage({ id }) }),
  step({ table: "blobSlices", next: erasedSlices, remove: ({ id, start }) => deleteSlice({ id, start }) }),
  step({ table: "blobs", next: erasedBlobs, remove: ({ id }) => deleteBlob({ id }) }),
  step({ table: "attachments", next: erasedAttachments, remove: ({ id }) => deleteAttachment({ id }) }),
];

const spanOf = (erasure: ErasureRow, last?: { offset: number }) => ({
  ...erasure,
  before: last?.offset ?? erasure.boundaryOffset + 1,
});

type ErasedMessage = Pick<MessageRow, "id" | "offset" | "role" | "size">;

export const CLEAR_STEPS: ErasureStep[] = [
  ...STEPS_BEFORE_MESSAGES,
  step<ErasedMessage>({
    table: "messages",
    next: (erasure, last) => unclearedMessages(spanOf(erasure, last)),
    // A prompt's empty row stays, so that its Idempotency-Key cannot start it a second time.
    remove: ({ id, role }, { conversationId, id: clearId }) =>
      role === "user" ? emptyMessage({ conversationId, id, clearId }) : deleteMessage({ conversationId, id }),
  }),
];

export const DELETE_STEPS: ErasureStep[] = [
  step({ table: "credentials", next: erasedShares, remove: ({ id }) => deleteShare({ id }) }),
  ...STEPS_BEFORE_MESSAGES,
  step<ErasedMessage>({
    table: "messages",
    next: (erasure, last) => everyMessage(spanOf(erasure, last)),
    remove: ({ id }, { conversationId }) => deleteMessage({ conversationId, id }),
  }),
  step({
    table: "canvasUpdates",
    next: erasedCanvasUpdates,
    remove: ({ sequence }, erasure) => deleteCanvasUpdate({ ...erasure, sequence }),
  }),
];
