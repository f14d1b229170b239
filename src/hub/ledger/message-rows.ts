// Reading and writing a message's row, with the blobs that it refers to.

import { setImmediate as nextTurn } from "node:timers/promises";
import { blobWrites, dropBlob, keepBlob } from "../storage/blobs.js";
import { type Query, query } from "../storage/query.js";
import { readOne, type Session } from "../storage/store.js";
import type { MessageRow } from "../storage/tables.js";
import { blobIdsOf, spill } from "./message-text.js";
import { fromRow, rowBytesOf, type StoredMessage, toRow } from "./stored-message.js";

/** A reply keeps this much text in its row. Most replies are smaller, and never need a blob. */
export const INLINE_BYTES = 64 * 1024;

const LARGE_ROW_LENGTH = 1024 * 1024;

const messageById = query((db, p: { conversationId: string; id: string }) =>
  db.selectFrom("messages").selectAll().where("conversationId", "=", p.conversationId).where("id", "=", p.id),
);

const upsertMessage = query((db, row: MessageRow) => {
  const { conversationId, id, offset, agentId, ownerId, type, role, senderId, replyTo, createdAt, ...changing } = row;
  const names = Object.keys(changing) as (keyof typeof changing)[];
  return db
    .insertInto("messages")
    .values(row)
    .onConflict((conflict) =>
      conflict
        .columns(["conversationId", "id"])
        .doUpdateSet((eb) => Object.fromEntries(names.map((name) => [name, eb.ref(`excluded.${name}`)]))),
    );
});

export async function readMessage(
  session: Session,
  conversationId: string,
  id: string,
): Promise<StoredMessage | undefined> {
  const row = await readOne(session, messageById({ conversationId, id }));
  return row && pacedFromRow(row);
}

/** A prompt's row may be large. Reading it, decoding it and using it then each get a turn of the event loop. */
export async function pacedFromRow(row: MessageRow): Promise<StoredMessage> {
  if (row.content.length + row.approvals.length <= LARGE_ROW_LENGTH) return fromRow(row);
  await nextTurn();
  return nextTurn(fromRow(row));
}

/**
 * Whether a reply's text should move to blobs. That takes a write of its row, so the text must also have outgrown the
 * rest of the row. A prompt never grows, and stays in its row.
 */
export const isOverdue = (message: StoredMessage, inlineBytes: number): boolean =>
  message.inlineBytes > inlineBytes && message.role === "agent" && 2 * message.inlineBytes > rowBytesOf(message);

/** The writes that store a message. They keep the blobs that it has gained, and drop those that it has lost. */
export function messageWrites(message: StoredMessage, inlineBytes: number, now: number): Query[] {
  const before = message.blobIds;
  const staged = [...blobIdsOf([...message.body, ...message.parts])].filter((id) => !before.has(id));
  const blobs = isOverdue(message, inlineBytes) ? spill(message) : [];
  message.blobIds = blobIdsOf([...message.body, ...message.parts]);
  return [
    ...blobWrites(message.conversationId, blobs),
    ...staged.map((id) => keepBlob(id, now)),
    ...[...before].filter((id) => !message.blobIds.has(id)).map((id) => dropBlob(id, now)),
    upsertMessage(toRow(message)),
  ];
}
