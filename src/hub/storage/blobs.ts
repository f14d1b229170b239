// Large text on disk. A blob never changes, and is written, read and deleted in slices, so its size stalls nobody.

import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { Refusal } from "../../protocol/errors.js";
import { evenWhenFull, mustChange, type Query, query } from "./query.js";
import { commitOr, readOne, type Session, type Store } from "./store.js";
import type { BlobRow, BlobSliceRow } from "./tables.js";

export const SLICE_BYTES = 128 * 1024;
const SLICES_PER_COMMIT = 16;

/** How long a blob that was written ahead waits for the commit that keeps it. */
const STAGED_MS = 600_000;

/** How long a replaced blob stays for those who are reading it. A part may be replaced many times a second. */
const REPLACED_MS = 10_000;
const SWEEP_MS = 1000;

export interface NewBlob {
  id: string;
  bytes: Uint8Array;
}

const insertBlob = query((db, row: BlobRow) => db.insertInto("blobs").values(row));
const insertSlice = query((db, row: BlobSliceRow) => db.insertInto("blobSlices").values(row));

/** The writes that store blobs. With `expiresAt`, they are deleted then unless they have been kept. */
export function blobWrites(conversationId: string, blobs: NewBlob[], expiresAt: number | null = null): Query[] {
  return blobs.flatMap(({ id, bytes }) => {
    const writes: Query[] = [insertBlob({ id, conversationId, expiresAt })];
    for (let start = 0; start < bytes.length; start += SLICE_BYTES) {
      // A copy, since a view would cross to the writer's thread with the whole of its buffer.
      const slice = new Uint8Array(bytes.subarray(start, start + SLICE_BYTES));
      writes.push(insertSlice({ blobId: id, start, bytes: slice }));
    }
    return writes;
  });
}

/** Stores blobs in many small commits, ahead of the one that will `keepBlob` them. */
export async function stageBlobs(store: Store, conversationId: string, blobs: NewBlob[]): Promise<void> {
  const writes = blobWrites(conversationId, blobs, store.now() + STAGED_MS);
  while (writes.length > 0) await store.commit(writes.splice(0, SLICES_PER_COMMIT));
}

const slicesIn = query((db, p: { id: string }) =>
  db
    .selectFrom("blobs")
    .innerJoin("blobSlices", "blobId", "id")
    .select(["id", "start"])
    .where("conversationId", "=", p.id)
    .where("expiresAt", "is", null)
    .orderBy("id")
    .orderBy("start"),
);
const insertNewBlob = query((db, row: BlobRow) =>
  db
    .insertInto("blobs")
    .values(row)
    .onConflict((conflict) => conflict.doNothing()),
);
const copySlice = query((db, p: { id: string; start: number; copyId: string }) =>
  db
    .insertInto("blobSlices")
    .columns(["blobId", "start", "bytes"])
    .expression(
      db
        .selectFrom("blobSlices")
        .select([sql`${p.copyId}`.as("blobId"), "start", "bytes"])
        .where("blobId", "=", p.id)
        .where("start", "=", p.start),
    )
    .onConflict((conflict) => conflict.doNothing()),
);

/** Stages a copy of one conversation's blobs for another. Doing so again adds only what is missing. */
export async function stageCopies(
  store: Store,
  fromId: string,
  conversationId: string,
  copyIdOf: (id: string) => string,
): Promise<void> {
  const slices = await store.read(slicesIn({ id: fromId }));
  while (slices.length > 0) {
    const expiresAt = store.now() + STAGED_MS;
    const writes = slices.splice(0, SLICES_PER_COMMIT).flatMap(({ id, start }) => [
      // Only the first slice makes the blob, so one that is swept meanwhile cannot come back without its start.
      ...(start === 0 ? [insertNewBlob({ id: copyIdOf(id), conversationId, expiresAt })] : []),
      copySlice({ id, start, copyId: copyIdOf(id) }),
    ]);
    await commitOr(store, writes, () => new Refusal("busy", "the copy was removed while it was being made; try again"));
  }
}

const keep = query((db, p: { id: string; now: number }) =>
  db.updateTable("blobs").set({ expiresAt: null }).where("id", "=", p.id).where("expiresAt", ">", p.now),
);
const expire = query((db, p: { id: string; expiresAt: number }) =>
  db.updateTable("blobs").set({ expiresAt: p.expiresAt }).where("id", "=", p.id),
);
const expireStaged = query((db, p: { id: string; expiresAt: number }) =>
  db.updateTable("blobs").set({ expiresAt: p.expiresAt }).where("id", "=", p.id).where("expiresAt", ">", p.expiresAt),
);

/** Fails its commit if the staged blob has been dropped. */
export const keepBlob = (id: string, now: number): Query => mustChange(keep({ id, now }));

export const dropBlob = (id: string, now: number): Query => expire({ id, expiresAt: now + REPLACED_MS });

/** Drops a staged blob unless it has been kept. */
export const unstageBlob = (id: string, now: number): Query => expireStaged({ id, expiresAt: now + REPLACED_MS });

/** Deletes a staged blob now, and gives its room back, unless it has been kept. */
export async function discardBlob(store: Store, id: string): Promise<void> {
  await store.commit([evenWhenFull(expireStaged({ id, expiresAt: store.now() }))]);
  await sweepBlobs(store);
  await store.scrub();
}

/** The `expiresAt` of the blobs that a clear or a delete has dropped. The eraser removes those, and no sweep. */
export const ERASED = 0;

export const dropBlobsOf = query((db, p: { id: string }) =>
  db.updateTable("blobs").set({ expiresAt: ERASED }).where("conversationId", "=", p.id),
);

const expiredSlices = query((db, p: { now: number }) =>
  db
    .selectFrom((eb) =>
      eb
        .selectFrom("blobs")
        .select("id")
        .where("expiresAt", ">", ERASED)
        .where("expiresAt", "<=", p.now)
        .orderBy("expiresAt")
        .limit(SLICES_PER_COMMIT)
        .as("due"),
    )
    .leftJoin("blobSlices", "blobId", "due.id")
    .select(["due.id", "start"]),
);
export const deleteSlice = query((db, p: { id: string; start: number }) =>
  db.deleteFrom("blobSlices").where("blobId", "=", p.id).where("start", "=", p.start),
);
export const deleteBlob = query((db, p: { id: string }) => db.deleteFrom("blobs").where("id", "=", p.id));

/** Deletes the blobs that have expired, in small commits. */
async function sweepBlobs(store: Store, signal?: AbortSignal): Promise<void> {
  while (!signal?.aborted) {
    const slices = await store.read(expiredSlices({ now: store.now() }));
    if (slices.length === 0) return;
    const writes: Query[] = slices.flatMap(({ id, start }) => (start === null ? [] : deleteSlice({ id, start })));
    writes.push(...[...new Set(slices.map(({ id }) => id))].map((id) => deleteBlob({ id })));
    while (writes.length > 0) await store.commit(writes.splice(0, SLICES_PER_COMMIT).map(evenWhenFull));
  }
}

/** Sweeps again and again, until the answer is called. A sweep that fails leaves its work to the next. */
export function keepSweeping(store: Store): () => Promise<void> {
  const stopped = new AbortController();
  const { signal } = stopped;
  const sweeping = (async () => {
    while (!signal.aborted)
      await sleep(SWEEP_MS, null, { signal })
        .then(() => sweepBlobs(store, signal))
        .catch(() => {});
  })();
  return () => {
    stopped.abort();
    return sweeping;
  };
}

const sliceAt = query((db, p: { blobId: string; start: number }) =>
  db.selectFrom("blobSlices").select("bytes").where("blobId", "=", p.blobId).where("start", "=", p.start),
);

/** The slice of a blob that begins at `start`, a multiple of `SLICE_BYTES`. */
export async function readSlice(session: Session, blobId: string, start: number): Promise<Buffer> {
  const row = await readOne(session, sliceAt({ blobId, start }));
  if (!row) throw new Refusal("busy", "the message changed while it was being read; try again");
  return Buffer.from(row.bytes.buffer, row.bytes.byteOffset, row.bytes.length);
}
