// All that is stored for a user as one JSON document, produced a piece at a time.

import { canvasesOf } from "../canvas/own-canvases.js";
import { type CanvasKey, updateAfter } from "../canvas/queries.js";
import { attachmentsIn, bytesOf } from "../chat/attachments.js";
import { readPage } from "../chat/history.js";
import { appDataOf, conversationView, messageJson } from "../chat/views.js";
import type { Core } from "../core.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { paceOf } from "../pace.js";
import { isSuperseded } from "../records/edits.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { type LongText, TextReader } from "../storage/long-text.js";
import { query } from "../storage/query.js";
import { readOne, type Session } from "../storage/store.js";
import type { ConversationRow } from "../storage/tables.js";

/** A slow reader keeps its page of messages in memory. */
const PAGE_BYTES = 256 * 1024;
const PACE_MS = 5;

type Json = AsyncGenerator<string | Uint8Array>;
type Items<Item> = Iterable<Item> | AsyncIterable<Item>;

// By creation, since the order of activity may change during an export.
const conversationAfter = query((db, p: { userId: string; createdAt: number; id: string }) =>
  db
    .selectFrom("conversations")
    .selectAll()
    .where("ownerId", "=", p.userId)
    .where((eb) => eb(eb.refTuple("createdAt", "id"), ">", eb.tuple(p.createdAt, p.id)))
    .where(IS_NOT_DELETED)
    .orderBy("createdAt")
    .orderBy("id")
    .limit(1),
);

async function* conversationsOf(session: Session, userId: string): AsyncGenerator<ConversationRow> {
  const after = ({ createdAt = 0, id = "" }) => readOne(session, conversationAfter({ userId, createdAt, id }));
  for (let row = await after({}); row; row = await after(row)) yield row;
}

/** Updates that a compaction removes meanwhile are all in newer rows, which are still to come. */
async function* updatesOf(session: Session, key: CanvasKey): AsyncGenerator<Uint8Array> {
  const after = (version: number) => readOne(session, updateAfter({ ...key, version }));
  for (let row = await after(0); row; row = await after(row.sequence)) yield row.bytes;
}

async function* array<Item>(items: Items<Item>, jsonOf: (item: Item) => Json): Json {
  let separator = "[";
  for await (const item of items) {
    yield separator;
    yield* jsonOf(item);
    separator = ",\n";
  }
  yield separator === "[" ? "[]" : "]";
}

/** `fields` must not be empty. */
async function* object(fields: object, members: Record<string, Json>): Json {
  yield JSON.stringify(fields).slice(0, -1);
  for (const [name, json] of Object.entries(members)) {
    yield `,"${name}":`;
    yield* json;
  }
  yield "}";
}

async function* base64(pieces: Items<Uint8Array>): Json {
  yield '"';
  let rest = Buffer.alloc(0);
  for await (const piece of pieces) {
    const bytes = Buffer.concat([rest, piece]);
    const whole = bytes.length - (bytes.length % 3);
    yield bytes.toString("base64", 0, whole);
    rest = bytes.subarray(whole);
  }
  yield `${rest.toString("base64")}"`;
}

function wholeJson(conversation: ConversationRow, message: StoredMessage): LongText {
  const superseded = isSuperseded(conversation, message.offset) || undefined;
  return messageJson(message, undefined, { superseded, context: appDataOf(message).context });
}

export async function* exportUser({ store }: Core, ledgers: Ledgers, userId: string): Json {
  const canvas = (key: CanvasKey): Json => array(updatesOf(store, key), (bytes) => base64([bytes]));

  async function* messagesOf({ agentId, id }: ConversationRow) {
    for (let after: number | undefined = 0; after !== undefined; ) {
      const start: { after: number; bytes: number } = { after, bytes: PAGE_BYTES };
      const page = await ledgers.run("read", agentId, async (state) => {
        // It may have been deleted since the export came to it.
        if (!(await state.findConversation(id))) return { texts: [], next: undefined };
        const { conversation, messages, next } = await readPage(state, id, { ...start, gaps: [] }, Infinity);
        return { texts: messages.map((message) => wholeJson(conversation, message)), next };
      });
      yield* page.texts;
      after = page.next;
    }
  }

  function conversation(row: ConversationRow): Json {
    const reader = new TextReader(store);
    return object(conversationView(row), {
      messages: array(messagesOf(row), (text) => reader.chunks(text)),
      files: array(attachmentsIn(store, row.id), (file) => object(file, { base64: base64(bytesOf(store, file)) })),
      canvasUpdates: canvas({ agentId: row.agentId, canvasId: row.id }),
    });
  }

  const document = object(
    { userId },
    {
      conversations: array(conversationsOf(store, userId), conversation),
      canvases: array(await store.read(canvasesOf({ userId })), ({ agentId, canvasId }) =>
        object({ agentId, id: canvasId }, { canvasUpdates: canvas({ agentId, canvasId }) }),
      ),
    },
  );
  const pace = paceOf(PACE_MS);
  for await (const piece of document) {
    yield piece;
    await pace();
  }
}
