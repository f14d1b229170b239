import type { Agent } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Topic } from "../bus/bus.js";
import type { Core } from "../core.js";
import { query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import type { AgentRow } from "../storage/tables.js";

/** An agent was added, enrolled or revoked, or its lease began or ended. */
export const AGENT_CHANGED: Topic<{ agent: Agent; revoked: boolean }> = { name: "agents" };

export const agentById = query((db, p: { id: string }) => db.selectFrom("agents").selectAll().where("id", "=", p.id));

export const agentsByKey = query((db, p: { publicKey: string }) =>
  db.selectFrom("agents").selectAll().where("publicKey", "=", p.publicKey),
);

export const liveAgents = query((db, _: object) =>
  db.selectFrom("agents").selectAll().where("revokedAt", "is", null).orderBy("nameKey"),
);

export const noSuchAgent = (id: string): Refusal => new Refusal("not_found", `there is no agent ${JSON.stringify(id)}`);

export const agentRevoked = ({ name }: AgentRow): Refusal =>
  new Refusal("agent_revoked", `agent "${name}" has been revoked on this hub; add it again with "waggle agents add"`);

/** An agent as apps see it. */
export function agentView(row: AgentRow): Agent {
  return {
    id: row.id,
    name: row.name,
    online: row.online === 1,
    enrolled: row.publicKey !== null,
    capabilities: JSON.parse(row.capabilities),
  };
}

/** Tells every node that an agent has changed. */
export async function announceAgent({ store, bus }: Core, id: string): Promise<void> {
  const row = await readOne(store, agentById({ id }));
  if (row) bus.publish(AGENT_CHANGED, { agent: agentView(row), revoked: row.revokedAt !== null });
}

/** A write that changes nothing, to carry a mark such as `evenWhenFull`. */
export const touchAgent = query((db, p: { id: string }) =>
  db.updateTable("agents").set({ id: p.id }).where("id", "=", p.id),
);
