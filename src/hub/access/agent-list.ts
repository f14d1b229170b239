import type { Agent } from "../../protocol/app-api.js";
import { agentView, liveAgents } from "../records/agents.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { query } from "../storage/query.js";
import type { Session } from "../storage/store.js";
import { type Grant, reachesAgent } from "./person.js";

const revokedWithConversations = (ofOneOwner: boolean) =>
  query((db, p: { ownerId: string }) =>
    db
      .selectFrom("agents")
      .selectAll()
      .where("revokedAt", "is not", null)
      .where(({ exists, selectFrom }) =>
        exists(
          selectFrom("conversations")
            .select("conversations.id")
            .whereRef("conversations.agentId", "=", "agents.id")
            .where(IS_NOT_DELETED)
            .$if(ofOneOwner, (select) => select.where("conversations.ownerId", "=", p.ownerId)),
        ),
      )
      .orderBy("nameKey"),
  );
const revokedOfAll = revokedWithConversations(false);
const revokedOfOwner = revokedWithConversations(true);

/** The agents that a person may use, by name. Revoked ones come last, while the person has a conversation with them. */
export async function listAgents(session: Session, person: Grant, { includeRevoked = false } = {}): Promise<Agent[]> {
  const live = await session.read(liveAgents({}));
  const revokedQuery = (person.owner ? revokedOfAll : revokedOfOwner)({ ownerId: person.userId });
  const revoked = includeRevoked ? await session.read(revokedQuery) : [];
  // One that was revoked between the two reads is in both.
  const agents = new Map<string, Agent>(live.map((row) => [row.id, agentView(row)]));
  for (const row of revoked) agents.set(row.id, { ...agentView(row), revoked: true });
  return [...agents.values()].filter(({ id }) => reachesAgent(person, id));
}
