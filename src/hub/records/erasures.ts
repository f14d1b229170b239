// A clear or a delete takes effect in one small commit, which leaves a row here. The row hides what is still stored,
// until the eraser has removed all of that.

import { type Expression, sql } from "kysely";
import { evenWhenFull, type Query, query } from "../storage/query.js";
import type { ErasureRow } from "../storage/tables.js";

export const erasureOf = query((db, p: { conversationId: string }) =>
  db.selectFrom("erasures").selectAll().where("conversationId", "=", p.conversationId),
);

const upsert = query((db, row: ErasureRow) => {
  const { conversationId, agentId, ...changing } = row;
  return db
    .insertInto("erasures")
    .values(row)
    .onConflict((conflict) => conflict.column("conversationId").doUpdateSet(changing));
});

/** It replaces an unfinished erasure of the conversation, since it covers all that that one did. */
export const beginErasure = (row: ErasureRow): Query => evenWhenFull(upsert(row));

/** A condition on a row of `conversations`. */
export const IS_NOT_DELETED: Expression<boolean> = sql<boolean>`not exists (
  select 1 from erasures where erasures."conversationId" = conversations.id and erasures.deletes = 1)`;

/** A condition on a row of `attachments`. */
export const IS_NOT_ERASED: Expression<boolean> = sql<boolean>`not exists (
  select 1 from erasures where erasures."conversationId" = attachments."conversationId"
    and erasures."historyGeneration" > attachments."historyGeneration")`;
