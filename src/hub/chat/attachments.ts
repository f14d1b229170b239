import type { ServerResponse } from "node:http";
import { Refusal } from "../../protocol/errors.js";
import type { Attachment } from "../../protocol/message.js";
import { beginDownload } from "../http/download.js";
import { newId } from "../ids.js";
import { noSuchConversation } from "../records/conversations.js";
import { query } from "../storage/query.js";
import { commitOr, readOne, type Session, type Store } from "../storage/store.js";
import type { AttachmentRow } from "../storage/tables.js";

type Key = Pick<AttachmentRow, "conversationId" | "id">;

const insert = query((db, row: AttachmentRow) => db.insertInto("attachments").values(row));

const description = query((db, p: Key) =>
  db
    .selectFrom("attachments")
    .select(["id", "name", "mimeType", "size"])
    .where("id", "=", p.id)
    .where("conversationId", "=", p.conversationId),
);

const withBytes = query((db, p: Key) =>
  db.selectFrom("attachments").selectAll().where("id", "=", p.id).where("conversationId", "=", p.conversationId),
);

const noSuchAttachment = (id: string): Refusal =>
  new Refusal("not_found", `there is no attachment ${JSON.stringify(id)} in this conversation`);

export async function storeAttachment(
  store: Store,
  conversationId: string,
  file: { name: string; contentType?: string; bytes: Uint8Array },
): Promise<Attachment> {
  const mimeType = /^[\w.+-]{1,100}\/[\w.+-]{1,100}/.exec(file.contentType ?? "")?.[0].toLowerCase();
  const attachment = {
    id: newId("file"),
    name: file.name,
    mimeType: mimeType ?? "application/octet-stream",
    size: file.bytes.length,
  };
  const row = { ...attachment, conversationId, historyGeneration: 0, createdAt: store.now(), bytes: file.bytes };
  await commitOr(store, [insert(row)], () => noSuchConversation(conversationId));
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

/** Types that no browser runs. Any other goes out as plain bytes, so not even a `blob:` URL of it becomes a page. */
const INERT_TYPE = /^image\/(png|jpeg|gif|webp|avif)$/;

export async function sendAttachment(
  session: Session,
  key: Key,
  { response, reserve }: { response: ServerResponse; reserve(bytes: number): Promise<void> },
): Promise<void> {
  await reserve((await readOne(session, description(key)))?.size ?? 0);
  if (response.destroyed) return;
  const file = await readOne(session, withBytes(key));
  if (!file) throw noSuchAttachment(key.id);
  response.setHeader("content-length", file.size);
  beginDownload(response, file.name, INERT_TYPE.test(file.mimeType) ? file.mimeType : "application/octet-stream");
  response.end(file.bytes);
}
