// Format 1 kept a reply whole, in its row and in a log that could outgrow any heap. Before a hub serves such a store,
// it moves that text into blobs. Each step stands by itself, so a hub that is killed goes on where it was.

import { sql } from "kysely";
import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import { adHoc, query } from "../storage/query.js";
import { readOne, type Session, type Store } from "../storage/store.js";
import { INLINE_BYTES, messageWrites, readMessage } from "./message-rows.js";
import { type Entry, logAfter } from "./patch-log.js";
import { advance, rowBytesOf, type StoredMessage } from "./stored-message.js";

/** A row up to this size costs little to read, and stays as it is. */
const LARGE_ROW_BYTES = 1024 * 1024;
const ROWS_PER_READ = 1000;
const BYTES_PER_STEP = 8 * 1024 * 1024;

type Key = { conversationId: string; id: string };

const pending = adHoc((db) => db.selectFrom("format").select("version").where("hasWholeReplies", "=", 1));
const finish = adHoc((db) => db.updateTable("format").set({ hasWholeReplies: 0 }));
const agentsWithLogs = adHoc((db) => db.selectFrom("patchLog").select("agentId").distinct());

const sizesAfter = query((db, p: Key) =>
  db
    .selectFrom("messages")
    .select(["conversationId", "id", "agentId", "role", "size"])
    .where(sql<boolean>`("conversationId", id) > (${p.conversationId}, ${p.id})`)
    .orderBy("conversationId")
    .orderBy("id")
    .limit(ROWS_PER_READ),
);

const dropLogUpTo = query((db, p: { agentId: string; version: number }) =>
  db.deleteFrom("patchLog").where("agentId", "=", p.agentId).where("version", "<=", p.version),
);
const markFolded = query((db, p: { agentId: string; version: number }) =>
  db
    .updateTable("agents")
    .set({ foldedVersion: p.version })
    .where("id", "=", p.agentId)
    .where("foldedVersion", "<", p.version),
);

export async function spillWholeReplies({ store, log }: Core): Promise<void> {
  if (!(await readOne(store, pending))) return;
  try {
    await spillRows(store);
    for (const { agentId } of await store.read(agentsWithLogs)) {
      while (await step(store, agentId, (session) => foldOldest(session, agentId, store.now())));
    }
    await store.commit([finish]);
  } catch (error) {
    // The hub must run for anyone to delete something. It can read the old form, at a cost in memory.
    if (!(error instanceof Refusal && error.code === "store_full")) throw error;
    log.warn("the disk has no room to convert large replies; the next start tries again");
  }
}

/** Runs `work` unless another node has finished meanwhile, and may be writing. */
function step<Result>(
  store: Store,
  agentId: string,
  work: (session: Session) => Promise<Result>,
): Promise<Result | undefined> {
  return store.exclusive(agentId, async (session) => (await readOne(session, pending)) && work(session));
}

async function spillRows(store: Store): Promise<void> {
  let rows = await store.read(sizesAfter({ conversationId: "", id: "" }));
  for (let last = rows.at(-1); last; last = rows.at(-1)) {
    for (const { agentId, conversationId, id, role, size } of rows) {
      if (role !== "agent" || size <= LARGE_ROW_BYTES) continue;
      await step(store, agentId, async (session) => {
        const reply = await readMessage(session, conversationId, id);
        if (reply?.inlineBytes) await session.commit(messageWrites(reply, INLINE_BYTES, store.now()));
      });
    }
    rows = await store.read(sizesAfter({ conversationId: last.conversationId, id: last.id }));
  }
}

/** Writes the oldest rows of an agent's log into their replies. Tells whether there were any. */
async function foldOldest(session: Session, agentId: string, now: number): Promise<boolean> {
  const replies = new Map<string, { reply: StoredMessage; rowVersion: number }>();
  let version = 0;
  for (let bytes = 0; bytes < BYTES_PER_STEP; ) {
    const row = await readOne(session, logAfter({ agentId, version, limit: 1 }));
    if (!row) break;
    version = row.version;
    bytes += row.entries.length;
    const [time, ...entries] = JSON.parse(row.entries) as [number, ...Entry[]];
    for (const [conversationId, id, patch, receipt] of entries) {
      const key = `${conversationId}\n${id}`;
      const read = replies.has(key) ? undefined : await readMessage(session, conversationId, id);
      if (read) {
        replies.set(key, { reply: read, rowVersion: read.version });
        bytes += rowBytesOf(read);
      }
      const known = replies.get(key);
      // A row holds every patch up to its own version.
      if (patch && known && version > known.rowVersion) advance(known.reply, patch, { version, now: time }, receipt);
    }
  }
  if (version === 0) return false;
  const changed = [...replies.values()].filter(({ reply, rowVersion }) => reply.version > rowVersion);
  const rows = changed.flatMap(({ reply }) => messageWrites(reply, INLINE_BYTES, now));
  await session.commit([dropLogUpTo({ agentId, version }), markFolded({ agentId, version }), ...rows]);
  return true;
}
