import { sql } from "kysely";
import type { ConversationPage } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import { URGENT } from "../../protocol/inbox.js";
import type { Grant } from "../access/person.js";
import { conversationView } from "../chat/views.js";
import type { Core } from "../core.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { adHoc, type Query } from "../storage/query.js";
import type { ConversationRow } from "../storage/tables.js";

export interface InboxQuery {
  agentId?: string;
  archived: boolean;
  cursor?: string;
  limit: number;
}

/** An inbox is read in sections: one for each urgent kind, and then the rest. */
interface Place {
  section: number;
  at: number;
  id: string;
}

/** Literals, not parameters, so that both databases can use their partial index. */
const IS_URGENT = sql<boolean>`attention in ('waiting', 'failed')`;

function section(
  ownerId: string,
  agentIds: string[] | undefined,
  archived: boolean,
  from: Place,
  limit: number,
): Query<ConversationRow> {
  const urgent = URGENT[from.section];
  return adHoc((db) =>
    db
      .selectFrom("conversations")
      .selectAll()
      .where("ownerId", "=", ownerId)
      .where("archived", "=", archived ? 1 : 0)
      .$if(agentIds !== undefined, (select) => select.where("agentId", "in", agentIds as string[]))
      .$if(urgent !== undefined, (select) => select.where(IS_URGENT).where("attention", "=", urgent ?? null))
      .$if(!urgent && !archived, (select) => select.where(sql<boolean>`not coalesce(${IS_URGENT}, false)`))
      .where(IS_NOT_DELETED)
      .where((eb) => eb(eb.refTuple("lastActivityAt", "id"), "<", eb.tuple(from.at, from.id)))
      .orderBy("lastActivityAt", "desc")
      .orderBy("id", "desc")
      .limit(limit),
  );
}

const startOf = (section: number): Place => ({ section, at: Number.MAX_SAFE_INTEGER, id: "" });

function placeOf(cursor: string): Place {
  const [, section, at, id = ""] = /^(\d)\.(\d{1,15})\.(\w+)$/.exec(cursor) ?? [];
  if (!at) throw new Refusal("invalid_request", "cursor: this is not the nextCursor of an inbox");
  return { section: Number(section), at: Number(at), id };
}

/** A person's own conversations with every agent that they may reach: the urgent ones, and then the rest, each by time. */
export async function listInbox({ store, limits }: Core, person: Grant, page: InboxQuery): Promise<ConversationPage> {
  const limit = Math.min(page.limit, limits.pageSize);
  const agentIds = page.agentId ? [page.agentId] : person.owner ? undefined : person.agentIds;
  const found: { row: ConversationRow; section: number }[] = [];
  let from = page.cursor ? placeOf(page.cursor) : startOf(page.archived ? URGENT.length : 0);
  while (from.section <= URGENT.length && found.length <= limit && agentIds?.length !== 0) {
    const rows = await store.read(section(person.userId, agentIds, page.archived, from, limit + 1 - found.length));
    // One that has changed between two reads can be in both.
    for (const row of rows)
      if (!found.some((other) => other.row.id === row.id)) found.push({ row, section: from.section });
    from = startOf(from.section + 1);
  }
  const last = found.length > limit ? found[limit - 1] : undefined;
  return {
    conversations: found.slice(0, limit).map(({ row }) => conversationView(row)),
    nextCursor: last && `${last.section}.${last.row.lastActivityAt}.${last.row.id}`,
  };
}
