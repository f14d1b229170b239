// The search index, which is the one part of the store that differs between the databases.
// This is part of format 2: once that is released, a change here needs a new format.

import { type Query, statementFor } from "./query.js";

const SERIAL = {
  sqlite: "integer primary key autoincrement",
  postgres: "bigint generated always as identity primary key",
};

/** A statement that only SQLite needs. */
const forSqlite = (text: string): Query => statementFor((dialect) => (dialect === "sqlite" ? text : "select 1"));

export const createSearchIndex: Query[] = [
  statementFor(
    (dialect) => `create table passages (
      id ${SERIAL[dialect]}, "conversationId" text not null references conversations on delete cascade,
      "offset" bigint not null, "messageId" text, "createdAt" bigint not null, terms text not null, text text not null)`,
  ),
  statementFor(() => `create index passages_in_order on passages ("conversationId", "offset")`),
  // The hub cuts text into terms itself. To the tokenizer `ascii`, every character beyond ASCII is part of a word.
  statementFor((dialect) =>
    dialect === "sqlite"
      ? `create virtual table "passageIndex" using fts5 (
          terms, content = passages, content_rowid = id, tokenize = ascii, detail = none, columnsize = 0)`
      : "create index passages_by_term on passages using gin (string_to_array(terms, ' '))",
  ),
  // Otherwise a delete would only add a marker, and the terms would stay in the file.
  forSqlite(`insert into "passageIndex" ("passageIndex", rank) values ('secure-delete', 1)`),
  forSqlite(`create trigger index_passage after insert on passages begin
    insert into "passageIndex" (rowid, terms) values (new.id, new.terms); end`),
  forSqlite(`create trigger unindex_passage after delete on passages begin
    insert into "passageIndex" ("passageIndex", rowid, terms) values ('delete', old.id, old.terms); end`),
  statementFor(
    (dialect) => `create table unindexed (
      id ${SERIAL[dialect]}, "conversationId" text not null, "offset" bigint not null, "queuedAt" bigint not null,
      "passagesDone" bigint not null default 0)`,
  ),
  statementFor(() => `create index unindexed_of_conversation on unindexed ("conversationId", id)`),
];

/** Queues every title and every message that has ended, oldest first, for a store that has no index yet. */
export const indexEverything: Query = statementFor(
  () => `insert into unindexed ("conversationId", "offset", "queuedAt")
    select "conversationId", "offset", 0 from (
      select id as "conversationId", 0 as "offset", "createdAt" from conversations where title is not null
      union all
      select "conversationId", "offset", messages."createdAt"
      from messages join conversations on conversations.id = "conversationId"
      where state != 'streaming' and "offset" > "boundaryOffset") stored
    where not exists (select 1 from erasures where erasures."conversationId" = stored."conversationId" and deletes = 1)
    order by "createdAt", "offset"`,
);
