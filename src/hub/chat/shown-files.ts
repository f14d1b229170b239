// A share link gets only the files of the messages that it shows, so a file that is edited out leaves it too.

import { paceOf } from "../pace.js";
import { isSuperseded, type Stretch } from "../records/edits.js";
import { query } from "../storage/query.js";
import type { Session } from "../storage/store.js";
import type { ConversationRow } from "../storage/tables.js";
import { findAttachments, noSuchAttachment } from "./attachments.js";

/** Few, since a query reads each prompt whole. */
const MESSAGES_PER_QUERY = 32;
const PACE_MS = 10;

const offsetsNaming = query((db, p: Stretch & { conversationId: string; pattern: string }) =>
  db
    .selectFrom("messages")
    .select("offset")
    .where("conversationId", "=", p.conversationId)
    .where("offset", ">", p.after)
    .where("offset", "<", p.before)
    .where((eb) => eb.or([eb("role", "=", "user").and("content", "like", p.pattern), eb("steers", "like", p.pattern)])),
);

/** Refuses a file that no message of the conversation's current version names. */
export async function requireShown(session: Session, conversation: ConversationRow, fileId: string): Promise<void> {
  const { id: conversationId, boundaryOffset, latestOffset } = conversation;
  // First, so that only an id of the hub's making becomes a pattern.
  await findAttachments(session, conversationId, [fileId]);
  // In a prompt's own text, these quotes would be escaped.
  const pattern = `%"id":"${fileId}"%`;
  const pace = paceOf(PACE_MS);
  for (let last = latestOffset; last > boundaryOffset; last -= MESSAGES_PER_QUERY) {
    const stretch = { after: last - MESSAGES_PER_QUERY, before: last + 1 };
    const naming = await session.read(offsetsNaming({ ...stretch, conversationId, pattern }));
    if (naming.some(({ offset }) => !isSuperseded(conversation, offset))) return;
    await pace();
  }
  throw noSuchAttachment(fileId);
}
