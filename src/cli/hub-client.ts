// How a command finds its hub, and an agent on it.

import type { Agent, Client, Conversation } from "../client/index.js";
import { readLocalHub } from "../hub/local-hub.js";
import { type DataFlag, dataDirOf } from "./hub-flags.js";

/** For the help of every command that uses `hubClient`. */
export const FINDING_THE_HUB =
  "\nOn the hub's own machine this needs no settings. Elsewhere, set WAGGLE_URL and WAGGLE_TOKEN.";

/** A client for the hub that `WAGGLE_URL` names, or else for the one that runs on the data folder. */
export async function hubClient(flags: DataFlag = {}): Promise<Client> {
  const { createClient } = await import("../client/client.js");
  const { WAGGLE_URL, WAGGLE_TOKEN, WAGGLE_ADMIN_KEY } = process.env;
  const dataDir = dataDirOf({ data: flags.data ?? process.env.WAGGLE_DATA });
  const local = readLocalHub(dataDir);
  const hubUrl = WAGGLE_URL?.trim() ?? local?.url;
  if (!hubUrl) {
    const advice = 'start one with "waggle demo" or "waggle serve", or set WAGGLE_URL and WAGGLE_TOKEN';
    throw new Error(`no hub is running on ${dataDir}; ${advice}`);
  }
  // An admin key goes to no hub but its own.
  const isLocal = hubUrl.replace(/\/$/, "") === local?.url;
  const token = WAGGLE_TOKEN ?? (isLocal ? (WAGGLE_ADMIN_KEY ?? local.adminKey) : undefined);
  if (!token) throw new Error(`set WAGGLE_TOKEN to a token or the admin key of the hub at ${hubUrl}`);
  return createClient({ hubUrl, token });
}

/** The agent with this id, or with this name in any letter case. A name means a revoked agent only if no other has it. */
export async function findAgentEvenIfRevoked(client: Client, nameOrId: string): Promise<Agent> {
  const agents = await client.listAgents({ includeRevoked: true });
  const named = agents.filter(({ name }) => name.toLowerCase() === nameOrId.trim().toLowerCase());
  const agent = agents.find(({ id }) => id === nameOrId) ?? named.find(({ revoked }) => !revoked);
  if (agent) return agent;
  if (named.length > 1) {
    const ids = named.map(({ id }) => id).join(", ");
    throw new Error(`several revoked agents were named "${nameOrId}"; use one of their ids: ${ids}`);
  }
  if (named[0]) return named[0];
  throw new Error(`there is no agent "${nameOrId}" on this hub; "waggle agents list" shows those there are`);
}

/** The agent with this id or name, unless it has been revoked. */
export async function findAgent(client: Client, nameOrId: string): Promise<Agent> {
  const agent = await findAgentEvenIfRevoked(client, nameOrId);
  if (agent.revoked) throw new Error(`agent "${agent.name}" has been revoked; ${listingAdvice(agent)}`);
  return agent;
}

/** Says how to reach what a revoked agent has left. */
export function listingAdvice({ id }: Agent): string {
  return `"waggle conversations list ${id}" shows its conversations`;
}

/** An agent's most recently active conversation. */
export async function latestConversation(client: Client, agent: Agent): Promise<Conversation> {
  const [latest] = (await client.listConversations(agent.id, { limit: 1 })).conversations;
  if (!latest) throw new Error(`${agent.name} has no conversation yet`);
  return latest;
}
