import type { ConversationPage } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Grant } from "../access/person.js";
import type { Core } from "../core.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { query } from "../storage/query.js";
import { conversationView } from "./views.js";

const recent = (ofOneOwner: boolean) =>
  query((db, p: { agentId: string; ownerId: string; at: number; id: string; limit: number }) =>
    db
      .selectFrom("conversations")
      .selectAll()
      .where("agentId", "=", p.agentId)
      .where(IS_NOT_DELETED)
      .$if(ofOneOwner, (select) => select.where("ownerId", "=", p.ownerId))
      .where((eb) => eb(eb.refTuple("lastActivityAt", "id"), "<", eb.tuple(p.at, p.id)))
      .orderBy("lastActivityAt", "desc")
      .orderBy("id", "desc")
      .limit(p.limit),
  );
const recentOfAll = recent(false);
const recentOfOwner = recent(true);

/** The conversations with an agent that a person may see, the most recently active first. */
export async function listConversations(
  { store, limits }: Core,
  person: Grant,
  agentId: string,
  page: { cursor?: string; limit: number },
): Promise<ConversationPage> {
  const [, at, id = ""] = /^(\d{1,16})\.(\w*)$/.exec(page.cursor || `${Number.MAX_SAFE_INTEGER}.`) ?? [];
  if (!at) throw new Refusal("invalid_request", "cursor: this is not the nextCursor of a list of conversations");
  const limit = Math.min(page.limit, limits.pageSize);
  const params = { agentId, ownerId: person.userId, at: Number(at), id, limit: limit + 1 };
  const rows = await store.read((person.owner ? recentOfAll : recentOfOwner)(params));
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    conversations: rows.slice(0, limit).map(conversationView),
    nextCursor: last && `${last.lastActivityAt}.${last.id}`,
  };
}
