// A file is a row. Unless it is small, its bytes are in a blob with the same id.

import type { ServerResponse } from "node:http";
import { Refusal } from "../../protocol/errors.js";
import type { Attachment } from "../../protocol/message.js";
import type { Core } from "../core.js";
import { beginDownload, sendChunks } from "../http/download.js";
import { newId } from "../ids.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { paceOf } from "../pace.js";
import { IS_NOT_ERASED } from "../records/erasures.js";
import { requireQuota } from "../records/quota.js";
import { discardBlob, keepBlob, readSlice, SLICE_BYTES, stageBlobs } from "../storage/blobs.js";
import { query } from "../storage/query.js";
import { Conflict, readOne, type Session } from "../storage/store.js";
import type { AttachmentRow, ConversationRow } from "../storage/tables.js";
import { charge } from "./charges.js";

type Key = Pick<AttachmentRow, "conversationId" | "id">;

const insert = query((db, row: AttachmentRow) => db.insertInto("attachments").values(row));

const description = query((db, p: Key) =>
  db
    .selectFrom("attachments")
    .select(["id", "name", "mimeType", "size"])
    .where("id", "=", p.id)
    .where("conversationId", "=", p.conversationId)
    .where(IS_NOT_ERASED),
);

const idsIn = query((db, p: { conversationId: string }) =>
  db.selectFrom("attachments").select("id").where("conversationId", "=", p.conversationId).orderBy("createdAt"),
);

const bytesInRow = query((db, p: { id: string }) =>
  db.selectFrom("attachments").select("bytes").where("id", "=", p.id),
);

const lengthInRow = query((db, p: { id: string }) =>
  db
    .selectFrom("attachments")
    .select((eb) => eb.fn<number>("length", ["bytes"]).as("length"))
    .where("id", "=", p.id),
);

export const noSuchAttachment = (id: string): Refusal =>
  new Refusal("not_found", `there is no attachment ${JSON.stringify(id)} in this conversation`);

const clearedMeanwhile = (): Refusal =>
  new Refusal("not_found", "the conversation was cleared or deleted while the file was being stored");

export async function storeAttachment(
  { store, limits }: Core,
  ledgers: Ledgers,
  { id: conversationId, agentId, historyGeneration }: ConversationRow,
  { name, contentType, bytes, userId }: { name: string; contentType?: string; bytes: Uint8Array; userId: string },
): Promise<Attachment> {
  const mimeType = /^[\w.+-]{1,100}\/[\w.+-]{1,100}/.exec(contentType ?? "")?.[0].toLowerCase();
  const id = newId("file");
  const attachment = { id, name, mimeType: mimeType ?? "application/octet-stream", size: bytes.length };
  const isLarge = bytes.length > SLICE_BYTES;
  if (isLarge) await requireQuota(store, limits, userId, bytes.length).then(() => store.requireRoom(bytes.length));
  try {
    if (isLarge) await stageBlobs(store, conversationId, [{ id, bytes }]);
    await ledgers.run("write", agentId, async (state) => {
      if ((await state.conversation(conversationId)).historyGeneration !== historyGeneration) throw clearedMeanwhile();
      await charge(state, userId, bytes.length);
      const row = { ...attachment, conversationId, historyGeneration, createdAt: state.now };
      state.write(insert({ ...row, bytes: new Uint8Array(isLarge ? [] : bytes) }));
      if (isLarge) state.write(keepBlob(id, state.now));
    });
  } catch (error) {
    // A blob that stays behind expires by itself.
    if (isLarge) await discardBlob(store, id).catch(() => {});
    throw error instanceof Conflict ? clearedMeanwhile() : error;
  }
  return attachment;
}

export async function findAttachments(session: Session, conversationId: string, ids: string[]): Promise<Attachment[]> {
  const attachments: Attachment[] = [];
  for (const id of ids) {
    const found = await readOne(session, description({ conversationId, id }));
    if (!found) throw noSuchAttachment(id);
    attachments.push(found);
  }
  return attachments;
}

/** A conversation's files, those that no prompt names included. */
export async function* attachmentsIn(session: Session, conversationId: string): AsyncGenerator<Attachment> {
  for (const { id } of await session.read(idsIn({ conversationId }))) {
    yield* await session.read(description({ conversationId, id }));
  }
}

/** Types that no browser runs. Any other goes out as plain bytes, so not even a `blob:` URL of it becomes a page. */
const INERT_TYPE = /^image\/(png|jpeg|gif|webp|avif)$/;

const PACE_MS = 10;

/** What a download from a blob holds in memory, however large the file and however slow its reader. */
const STREAMED_BYTES = 3 * SLICE_BYTES;

async function* slicesOf(session: Session, { id, size }: Attachment): AsyncGenerator<Uint8Array> {
  const pace = paceOf(PACE_MS);
  for (let start = 0; start < size; start += SLICE_BYTES) {
    await pace();
    yield await readSlice(session, id, start);
  }
}

export async function* bytesOf(session: Session, file: Attachment): AsyncGenerator<Uint8Array> {
  const row = await readOne(session, bytesInRow({ id: file.id }));
  if (!row) throw noSuchAttachment(file.id);
  // In format 1, a large file is in its row too.
  if (row.bytes.length === file.size) yield row.bytes;
  else yield* slicesOf(session, file);
}

export async function sendAttachment(
  session: Session,
  key: Key,
  { response, reserve }: { response: ServerResponse; reserve(bytes: number): Promise<void> },
): Promise<void> {
  const [file] = (await findAttachments(session, key.conversationId, [key.id])) as [Attachment];
  const inRow = await readOne(session, lengthInRow({ id: key.id }));
  await reserve(inRow?.length || STREAMED_BYTES);
  if (response.destroyed) return;
  if (!inRow) throw noSuchAttachment(key.id);
  response.setHeader("content-length", file.size);
  beginDownload(response, file.name, INERT_TYPE.test(file.mimeType) ? file.mimeType : "application/octet-stream");
  await sendChunks(bytesOf(session, file), response);
}
