// What a fork takes over from its source besides messages, and what the whole copy counts for.

import { sql } from "kysely";
import { noSuchConversation } from "../records/conversations.js";
import { IS_NOT_ERASED } from "../records/erasures.js";
import { keepBlob } from "../storage/blobs.js";
import { query } from "../storage/query.js";
import { ROW_BYTES } from "../storage/storage-use.js";
import { commitOr, readOne, type Store } from "../storage/store.js";

const bytesIn = (table: "messages" | "attachments") =>
  query((db, p: { id: string }) =>
    db
      .selectFrom(table)
      .select(sql<number>`coalesce(sum(size + ${sql.lit(ROW_BYTES)}), 0)`.as("bytes"))
      .where("conversationId", "=", p.id),
  );
const SUMS = [bytesIn("messages"), bytesIn("attachments")];

/** What a conversation's messages and files count for in a quota. */
export async function contentBytes(store: Store, id: string): Promise<number> {
  let bytes = 0;
  for (const sum of SUMS) bytes += (await readOne(store, sum({ id })))?.bytes ?? 0;
  return bytes;
}

const filesOf = query((db, p: { id: string }) =>
  db
    .selectFrom("attachments")
    .select(["id", sql<number>`size - length(bytes)`.as("bytesInBlob")])
    .where("conversationId", "=", p.id)
    .where(IS_NOT_ERASED),
);

const copyFile = query((db, p: { id: string; copyId: string; forkId: string }) =>
  db
    .insertInto("attachments")
    .columns(["id", "conversationId", "name", "mimeType", "size", "createdAt", "bytes"])
    .expression(
      db
        .selectFrom("attachments")
        .select([sql`${p.copyId}`.as("id"), sql`${p.forkId}`.as("conversationId")])
        .select(["name", "mimeType", "size", "createdAt", "bytes"])
        .where("id", "=", p.id),
    )
    .onConflict((conflict) => conflict.doNothing()),
);

/** Copies the files that the fork lacks. The copies of their blobs must have been staged. */
export async function copyFiles(
  store: Store,
  sourceId: string,
  forkId: string,
  copyIdOf: (id: string) => string,
): Promise<void> {
  const copied = new Set((await store.read(filesOf({ id: forkId }))).map(({ id }) => id));
  for (const { id, bytesInBlob } of await store.read(filesOf({ id: sourceId }))) {
    const copyId = copyIdOf(id);
    if (copied.has(copyId)) continue;
    const writes = [copyFile({ id, copyId, forkId }), ...(bytesInBlob > 0 ? [keepBlob(copyId, store.now())] : [])];
    await commitOr(store, writes, () => noSuchConversation(forkId));
  }
}
