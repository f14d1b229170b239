// Reading a conversation: rows from the store, with streaming replies taken from memory.

import { type Kysely, sql } from "kysely";
import type { AgentState } from "../ledger/agent-state.js";
import { pacedFromRow } from "../ledger/message-rows.js";
import { type StoredMessage, sizeOf } from "../ledger/stored-message.js";
import { editsOf, type Gap, inGap, type Stretch, stretchesBetween } from "../records/edits.js";
import { query } from "../storage/query.js";
import type { ConversationRow, MessageRow, Tables } from "../storage/tables.js";
import { IS_STREAMING } from "./messages.js";

/** An agent's pages leave out withdrawn prompts and their replies. */
type Reader = "person" | "agent";

type Span = Stretch & { conversationId: string };

/** Literals, so that both databases can use their partial index. */
const IS_WITHDRAWN = sql<boolean>`role = 'user' and "stopReason" = 'withdrawn'`;

const withdrawnIds = (db: Kysely<Tables>, conversationId: string) =>
  db.selectFrom("messages").select("id").where("conversationId", "=", conversationId).where(IS_WITHDRAWN);

const sizesIn = (direction: "asc" | "desc", reader: Reader) =>
  query((db, p: Span & { limit: number }) =>
    db
      .selectFrom("messages")
      .select(["id", "offset", "size"])
      .where("conversationId", "=", p.conversationId)
      .where("offset", ">", p.after)
      .where("offset", "<", p.before)
      .$if(reader === "agent", (select) =>
        select
          .where("id", "not in", withdrawnIds(db, p.conversationId))
          .where((eb) => eb("replyTo", "is", null).or("replyTo", "not in", withdrawnIds(db, p.conversationId))),
      )
      .orderBy("offset", direction)
      .limit(p.limit),
  );
const SIZES = {
  person: { oldest: sizesIn("asc", "person"), newest: sizesIn("desc", "person") },
  agent: { oldest: sizesIn("asc", "agent"), newest: sizesIn("desc", "agent") },
};

const rowsIn = query((db, p: Span) =>
  db
    .selectFrom("messages")
    .selectAll()
    .where("conversationId", "=", p.conversationId)
    .where("offset", ">", p.after)
    .where("offset", "<", p.before)
    .orderBy("offset"),
);

/**
 * Where a page starts: with the oldest messages `after` an offset, or with the newest `before` one. It ends early at
 * `bytes`, and leaves out `gaps`, which are the conversation's own unless an earlier version is read.
 */
export type PageStart = ({ after: number } | { before: number | undefined }) & { bytes?: number; gaps?: Gap[] };

/** The ids, offsets and sizes of up to `limit` messages, in the order in which a page takes them. */
export async function outlineOf(
  { session }: AgentState,
  conversation: ConversationRow,
  start: PageStart,
  limit: number,
  reader: Reader = "person",
): Promise<Pick<MessageRow, "id" | "offset" | "size">[]> {
  const isForward = "after" in start;
  const stretches = stretchesBetween(start.gaps ?? editsOf(conversation).gaps, {
    after: Math.max(isForward ? start.after : 0, conversation.boundaryOffset),
    before: (isForward ? undefined : start.before) ?? conversation.latestOffset + 1,
  });
  const sizes = SIZES[reader][isForward ? "oldest" : "newest"];
  const found = [];
  for (const stretch of isForward ? stretches : stretches.reverse()) {
    found.push(
      ...(await session.read(sizes({ ...stretch, conversationId: conversation.id, limit: limit - found.length }))),
    );
    if (found.length === limit) break;
  }
  return found;
}

export interface Page {
  conversation: ConversationRow;
  /** Oldest first. Encode them inside the rule, or take snapshots: a streaming one changes with the next commit. */
  messages: StoredMessage[];
  /** The offset from which to go on in the same direction, if there is more. */
  next?: number;
}

export async function readPage(
  state: AgentState,
  conversationId: string,
  start: PageStart,
  wanted: number,
  reader: Reader = "person",
): Promise<Page> {
  const { pageSize, pageBytes } = state.core.limits;
  const conversation = await state.conversation(conversationId);
  const limit = Math.min(wanted, pageSize);
  const { gaps = editsOf(conversation).gaps } = start;
  const sizes = await outlineOf(state, conversation, { ...start, gaps }, limit + 1, reader);

  const offsets: number[] = [];
  let bytes = 0;
  for (const { id, offset, size } of sizes.slice(0, limit)) {
    const held = state.messages.peek(conversationId, id);
    bytes += held ? sizeOf(held) : size;
    if (bytes > (start.bytes ?? pageBytes) && offsets.length > 0) break;
    offsets.push(offset);
  }
  state.messages.rowBytes += Math.min(bytes, pageBytes);
  if (offsets.length === 0) return { conversation, messages: [] };
  const rows: MessageRow[] = [];
  for (const stretch of stretchesBetween(gaps, { after: Math.min(...offsets) - 1, before: Math.max(...offsets) + 1 })) {
    rows.push(...(await state.session.read(rowsIn({ conversationId, ...stretch }))));
  }
  return {
    conversation,
    messages: await Promise.all(
      rows
        .filter(({ offset }) => offsets.includes(offset))
        .map((row) => state.messages.peek(conversationId, row.id) ?? pacedFromRow(row)),
    ),
    next: sizes.length > offsets.length ? offsets.at(-1) : undefined,
  };
}

const streamingIds = query((db, p: { agentId: string; id: string }) =>
  db
    .selectFrom("messages")
    .select("id")
    .where(IS_STREAMING)
    .where("agentId", "=", p.agentId)
    .where("conversationId", "=", p.id)
    .where("clearId", "is", null),
);

/** The messages of a conversation that are streaming, queued ones included. */
export async function streamingIn(state: AgentState, { agentId, id }: ConversationRow): Promise<StoredMessage[]> {
  const rows = await state.session.read(streamingIds({ agentId, id }));
  return Promise.all(rows.map((row) => state.message(id, row.id) as Promise<StoredMessage>));
}

const withdrawn = query((db, p: { id: string; after: number }) => withdrawnIds(db, p.id).where("offset", ">", p.after));

/** The ids of a conversation's withdrawn prompts, if it has any. */
export async function withdrawnIn(state: AgentState, id: string): Promise<string[] | undefined> {
  const rows = await state.session.read(withdrawn({ id, after: (await state.conversation(id)).boundaryOffset }));
  return rows.length > 0 ? rows.map((row) => row.id) : undefined;
}

const changedIds = query((db, p: { conversationId: string; version: number; time: number }) =>
  db
    .selectFrom("messages")
    .select(["id", "offset"])
    .where("conversationId", "=", p.conversationId)
    .where("clearId", "is", null)
    .where((eb) =>
      eb.or([eb("version", ">=", p.version), eb(eb.fn.coalesce("updatedAt", "createdAt"), ">=", p.time), IS_STREAMING]),
    )
    .orderBy("offset"),
);

/** The ids of the messages that may have changed in or after a version of their agent, or a time, oldest first. */
export async function changedSince(
  state: AgentState,
  conversationId: string,
  version: number,
  time?: number,
): Promise<string[]> {
  const rows = await state.session.read(changedIds({ conversationId, version, time: time ?? Number.MAX_SAFE_INTEGER }));
  const { gaps } = editsOf(await state.conversation(conversationId));
  return rows
    .filter(({ offset }) => !inGap(gaps, offset))
    .map(({ id }) => id)
    .filter((id) => time !== undefined || (state.messages.peek(conversationId, id)?.version ?? version) >= version);
}
