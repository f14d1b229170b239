// The settings and commands that an agent has declared. They may be long, so they are kept apart from the conversation.

import { type Offer, type SettingValues, withChoices } from "../../protocol/settings.js";
import type { AgentState } from "../ledger/agent-state.js";
import { can } from "../records/leases.js";
import { type Query, query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import type { ConversationRow, OfferRow } from "../storage/tables.js";
import { takes } from "./queue.js";

const offerById = query((db, p: { id: string }) => db.selectFrom("offers").select("json").where("id", "=", p.id));

const upsertOffer = query((db, row: OfferRow) =>
  db
    .insertInto("offers")
    .values(row)
    .onConflict((conflict) => conflict.column("id").doUpdateSet({ json: row.json })),
);

async function storedOffer({ session }: AgentState, id: string): Promise<Partial<Offer>> {
  return JSON.parse((await readOne(session, offerById({ id })))?.json ?? "{}");
}

/** What a new conversation offers. What an earlier program declared under the same key does not count. */
export async function agentOffer(state: AgentState): Promise<Offer> {
  const declared = can(state.agent, "offer") ? await storedOffer(state, state.agent.id) : {};
  return { settings: [], commands: [], ...declared };
}

/** The lists that the agent has declared for this conversation alone. */
export async function ownOffer(state: AgentState, { id, offerVersion }: ConversationRow): Promise<Partial<Offer>> {
  return offerVersion > 0 && takes(state.agent, "session/settings") ? storedOffer(state, id) : {};
}

export const choicesIn = ({ settings }: ConversationRow): SettingValues => JSON.parse(settings ?? "{}");

/** What a conversation offers, with each setting's current value. */
export async function conversationOffer(state: AgentState, conversation: ConversationRow): Promise<Offer> {
  const { settings, commands } = { ...(await agentOffer(state)), ...(await ownOffer(state, conversation)) };
  return { settings: withChoices(settings, choicesIn(conversation)), commands };
}

export const storeAgentOffer = (agentId: string, offer: Offer): Query =>
  upsertOffer({ id: agentId, conversationId: null, json: JSON.stringify(offer) });

export const storeOwnOffer = (conversationId: string, offer: Partial<Offer>): Query =>
  upsertOffer({ id: conversationId, conversationId, json: JSON.stringify(offer) });
