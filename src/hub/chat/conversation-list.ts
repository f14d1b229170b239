import type { ConversationPage } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { query } from "../storage/query.js";
import { conversationView } from "./views.js";

const recent = (ofOneAgent: boolean, ofOneOwner: boolean) =>
  query((db, p: { agentId: string; ownerId: string; at: number; id: string; limit: number }) =>
    db
      .selectFrom("conversations")
      .selectAll()
      .$if(ofOneAgent, (select) => select.where("agentId", "=", p.agentId))
      .where(IS_NOT_DELETED)
      .$if(ofOneOwner, (select) => select.where("ownerId", "=", p.ownerId))
      .where((eb) => eb(eb.refTuple("lastActivityAt", "id"), "<", eb.tuple(p.at, p.id)))
      .orderBy("lastActivityAt", "desc")
      .orderBy("id", "desc")
      .limit(p.limit),
  );
const recentOfAgent = recent(true, false);
const recentOfOwner = recent(false, true);
const recentOfBoth = recent(true, true);

/** The conversations of an agent, of a user, or of both, the most recently active first. */
export async function listConversations(
  { store, limits }: Core,
  { agentId = "", ownerId = "" }: { agentId: string; ownerId?: string } | { agentId?: string; ownerId: string },
  page: { cursor?: string; limit: number },
): Promise<ConversationPage> {
  const [, at, id = ""] = /^(\d{1,16})\.(\w*)$/.exec(page.cursor || `${Number.MAX_SAFE_INTEGER}.`) ?? [];
  if (!at) throw new Refusal("invalid_request", "cursor: this is not the nextCursor of a list of conversations");
  const limit = Math.min(page.limit, limits.pageSize);
  const params = { agentId, ownerId, at: Number(at), id, limit: limit + 1 };
  const ofOwner = agentId ? recentOfBoth : recentOfOwner;
  const rows = await store.read((ownerId ? ofOwner : recentOfAgent)(params));
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    conversations: rows.slice(0, limit).map(conversationView),
    nextCursor: last && `${last.lastActivityAt}.${last.id}`,
  };
}
