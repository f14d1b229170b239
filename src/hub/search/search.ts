// The index proposes passages, newest first. Each is then checked: may this person read it, and does it really match?

import { sql } from "kysely";
import { Refusal } from "../../protocol/errors.js";
import type { SearchPage, SearchResult } from "../../protocol/inbox.js";
import { type Grant, reachesAgent } from "../access/person.js";
import type { Core } from "../core.js";
import { isoTime } from "../ids.js";
import { paceOf } from "../pace.js";
import { isSuperseded } from "../records/edits.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { type Query, query } from "../storage/query.js";
import { readOne, type Store } from "../storage/store.js";
import { oldestUnindexed, TITLE } from "./indexer.js";
import { ownerTerm } from "./passages.js";
import { snippetOf } from "./snippets.js";
import { termsOf, tokensOf } from "./tokens.js";

const CANDIDATES = 50;
/** A page ends early once it has checked this many passages, or this many characters. */
const MAX_CHECKED = 500;
const MAX_CHECKED_LENGTH = 1024 * 1024;
/** How many of the newest passages PostgreSQL reads before it turns to its index, and how many hits are enough. */
const RECENT = 2000;
const ENOUGH_RECENT = 10;
/** An index that is further behind than this has a backlog. */
const BACKLOG_MS = 10_000;
const SLICE_MS = 5;

type Candidates = (params: { terms: string; before: number }) => Query<{ id: number }>;

const raw = (build: (terms: string, before: number) => ReturnType<typeof sql<{ id: number }>>): Candidates =>
  query((db, p: { terms: string; before: number }) => ({ compile: () => build(p.terms, p.before).compile(db) }));

const inFts = raw(
  (terms, before) => sql`
    select rowid as id from "passageIndex" where "passageIndex" match ${terms} and rowid < ${before}
    order by rowid desc limit ${sql.lit(CANDIDATES)}`,
);

// A GIN index has no order, so for a common word it would give every passage. Such a word is among the newest.
const inRecent = raw(
  (terms, before) => sql`
    select id from (select id, terms from passages where id < ${before} order by id desc limit ${sql.lit(RECENT)}) recent
    where terms || ' ' like all (string_to_array(${terms}, '/')) order by id desc limit ${sql.lit(CANDIDATES)}`,
);

const inGin = raw(
  (terms, before) => sql`
    with found as materialized (select id from passages where string_to_array(terms, ' ') @> string_to_array(${terms}, ' '))
    select id from found where id < ${before} order by id desc limit ${sql.lit(CANDIDATES)}`,
);

/** A term holds only letters, digits and pictures, so none of it is syntax to either database. */
async function candidates(store: Store, terms: string[], before: number): Promise<{ ids: number[]; isLast: boolean }> {
  const ask = async (where: Candidates, written: string): Promise<number[]> =>
    (await store.read(where({ terms: written, before }))).map(({ id }) => id);
  if (store.dialect === "postgres") {
    const recent = await ask(
      inRecent,
      terms.map((term) => (term.startsWith("§") ? `${term} %` : `% ${term} %`)).join("/"),
    );
    if (recent.length >= ENOUGH_RECENT) return { ids: recent, isLast: false };
  }
  const ids = await (store.dialect === "postgres"
    ? ask(inGin, terms.join(" "))
    : ask(inFts, terms.map((term) => `"${term}"`).join(" ")));
  return { ids, isLast: ids.length < CANDIDATES };
}

const passageById = query((db, p: { id: number }) =>
  db
    .selectFrom("passages")
    .innerJoin("conversations", "conversations.id", "passages.conversationId")
    .select([
      "conversationId",
      "messageId",
      "offset",
      "passages.createdAt",
      "text",
      "agentId",
      "ownerId",
      "title",
      "boundaryOffset",
      "edits",
    ])
    .where("passages.id", "=", p.id)
    .where(IS_NOT_DELETED),
);

export async function search(
  core: Core,
  person: Grant,
  page: { q: string; cursor?: number; limit: number },
): Promise<SearchPage> {
  const { store } = core;
  const words = page.q
    .split(/\s+/)
    .map(tokensOf)
    .filter((tokens) => tokens.length > 0);
  if (words.length === 0) throw new Refusal("invalid_request", "a search must hold a letter, a digit or an emoji");
  const terms = [
    ...new Set(words.flatMap((word) => [...termsOf(word)])),
    ...(person.owner ? [] : [ownerTerm(person.userId)]),
  ];
  const limit = Math.min(page.limit, core.limits.pageSize);
  const pace = paceOf(SLICE_MS);
  const results: SearchResult[] = [];
  const listed = new Set<string>();
  let before: number | undefined = page.cursor ?? Number.MAX_SAFE_INTEGER;
  let checked = 0;
  let checkedLength = 0;
  const isFull = (): boolean =>
    results.length >= limit || checked >= MAX_CHECKED || checkedLength >= MAX_CHECKED_LENGTH;

  async function check(id: number): Promise<void> {
    checked++;
    const passage = await readOne(store, passageById({ id }));
    if (!passage) return;
    const { conversationId, agentId, messageId, offset, text } = passage;
    const mayRead = person.owner || (passage.ownerId === person.userId && reachesAgent(person, agentId));
    const key = `${conversationId} ${offset}`;
    if (!mayRead || (offset !== TITLE && offset <= passage.boundaryOffset) || listed.has(key)) return;
    if (isSuperseded(passage, offset)) return;
    checkedLength += text.length;
    const found = snippetOf(text, words);
    const place = messageId === null ? {} : { messageId, offset };
    const title = passage.title ?? undefined;
    if (!found) return;
    listed.add(key);
    results.push({ conversationId, agentId, title, ...place, createdAt: isoTime(passage.createdAt), ...found });
  }

  // The page before may have ended within a long message, which it has listed.
  if (page.cursor) await check(page.cursor);
  results.length = 0;
  while (before !== undefined && !isFull()) {
    const { ids, isLast } = await candidates(store, terms, before);
    while (ids.length > 0 && !isFull()) {
      before = ids.shift() as number;
      await check(before);
      await pace();
    }
    if (isLast && ids.length === 0) before = undefined;
  }
  const oldest = await readOne(store, oldestUnindexed({ limit: 1 }));
  const indexing = (oldest && store.now() - oldest.queuedAt > BACKLOG_MS) || undefined;
  return { results, nextCursor: before?.toString(), indexing };
}
