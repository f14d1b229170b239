// The commit that ends a message only notes it in `unindexed`. The index follows in the background, in small commits.

import { sql } from "kysely";
import type { Core } from "../core.js";
import type { AgentState } from "../ledger/agent-state.js";
import { fromRow } from "../ledger/stored-message.js";
import { paceOf } from "../pace.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { repeating } from "../repeating.js";
import { mustChange, type Query, query } from "../storage/query.js";
import { Conflict, readOne } from "../storage/store.js";
import type { PassageRow, UnindexedRow } from "../storage/tables.js";
import { passagesOf, searchableText, termsColumn } from "./passages.js";

/** The offset that stands for a conversation's title. */
export const TITLE = 0;

const IDLE_MS = 1000;
const BATCH_ROWS = 200;
/** A commit ends once it holds this many characters of text and terms, even within a message. */
const BATCH_LENGTH = 192 * 1024;
const SLICE_MS = 2;

type Place = Pick<UnindexedRow, "conversationId" | "offset">;

const enqueue = query((db, p: Place & { queuedAt: number }) =>
  db.insertInto("unindexed").values({ ...p, passagesDone: sql.lit(0) }),
);
// Either changes nothing if a clear has come first, or another node.
const dequeue = query((db, p: { id: number; from: number }) =>
  db.deleteFrom("unindexed").where("id", "=", p.id).where("passagesDone", "=", p.from),
);
const advance = query((db, p: { id: number; from: number; to: number }) =>
  db.updateTable("unindexed").set({ passagesDone: p.to }).where("id", "=", p.id).where("passagesDone", "=", p.from),
);
const dequeueAll = query((db, p: { conversationId: string }) =>
  db.deleteFrom("unindexed").where("conversationId", "=", p.conversationId),
);
const removeTitle = query((db, p: { conversationId: string }) =>
  db.deleteFrom("passages").where("conversationId", "=", p.conversationId).where("offset", "=", TITLE),
);
const insertPassage = query((db, row: Omit<PassageRow, "id">) => db.insertInto("passages").values(row));

/** Adds to a ledger's commit what the index must do about it. The eraser removes the passages of cleared messages. */
export function noteForIndex(state: AgentState): void {
  const { messages, retitled, emptied } = state.milestones;
  const queuedAt = state.now;
  // That also fails the commit of an indexer which has read the text already.
  for (const conversationId of emptied) state.write(dequeueAll({ conversationId }), removeTitle({ conversationId }));
  for (const conversationId of new Set([...retitled, ...emptied]))
    state.write(enqueue({ conversationId, offset: TITLE, queuedAt }));
  for (const { conversationId, offset, state: ending, bodyBytes, partsBytes } of messages) {
    if (ending !== "streaming" && bodyBytes + partsBytes > 0)
      state.write(enqueue({ conversationId, offset, queuedAt }));
  }
}

export const oldestUnindexed = query((db, p: { limit: number }) =>
  db.selectFrom("unindexed").selectAll().orderBy("id").limit(p.limit),
);

const titleOf = query((db, p: { conversationId: string }) =>
  db
    .selectFrom("conversations")
    .select(["title", "ownerId", "lastActivityAt"])
    .where("id", "=", p.conversationId)
    .where(IS_NOT_DELETED),
);

const messageAt = query((db, p: Place) =>
  db.selectFrom("messages").selectAll().where("conversationId", "=", p.conversationId).where("offset", "=", p.offset),
);

type Source = Pick<PassageRow, "messageId" | "createdAt"> & { text: string; ownerId: string };

async function sourceAt({ store }: Core, { conversationId, offset }: Place): Promise<Source | undefined> {
  if (offset === TITLE) {
    const row = await readOne(store, titleOf({ conversationId }));
    return row && { text: row.title ?? "", ownerId: row.ownerId, messageId: null, createdAt: row.lastActivityAt };
  }
  const row = await readOne(store, messageAt({ conversationId, offset }));
  return (
    row && {
      text: await searchableText(store, fromRow(row)),
      ownerId: row.ownerId,
      messageId: row.id,
      createdAt: row.createdAt,
    }
  );
}

/** Answers whether more may be waiting. */
async function indexBatch(core: Core): Promise<boolean> {
  const waiting = await core.store.read(oldestUnindexed({ limit: BATCH_ROWS }));
  const pace = paceOf(SLICE_MS);
  const guards: Query[] = [];
  const writes: Query[] = [];
  let length = 0;
  for (const { id, conversationId, offset, passagesDone: from } of waiting) {
    if (length >= BATCH_LENGTH) break;
    if (offset === TITLE) writes.push(removeTitle({ conversationId }));
    const source = await sourceAt(core, { conversationId, offset });
    const passages = passagesOf(source?.text ?? "");
    let to = from;
    for (; source && to < passages.length && length < BATCH_LENGTH; to++) {
      const { messageId, createdAt, ownerId } = source;
      const text = passages[to] as string;
      const terms = termsColumn(text, ownerId);
      writes.push(insertPassage({ conversationId, offset, messageId, createdAt, terms, text }));
      length += text.length + terms.length;
      await pace();
    }
    guards.push(mustChange(to < passages.length ? advance({ id, from, to }) : dequeue({ id, from })));
  }
  try {
    if (guards.length > 0) await core.store.commit([...guards, ...writes]);
  } catch (error) {
    if (!(error instanceof Conflict)) throw error;
  }
  return waiting.length === BATCH_ROWS || length >= BATCH_LENGTH;
}

/** Gives the function that stops it. With a backlog it rests as long as it has worked, to leave room for replies. */
export const runIndexer = (core: Core): (() => Promise<void>) =>
  repeating(core, "indexing for search", async () => {
    const startedAt = performance.now();
    return (await indexBatch(core)) ? performance.now() - startedAt : IDLE_MS;
  });
