// Who a bearer token stands for, and what they may reach.

import { OWNER_ID, SCOPES, type Scope } from "../../protocol/app-api.js";
import type { JsonObject } from "../../protocol/app-data.js";
import { Refusal } from "../../protocol/errors.js";
import { agentById, noSuchAgent } from "../records/agents.js";
import { conversationById, noSuchConversation } from "../records/conversations.js";
import { readOne, type Session } from "../storage/store.js";
import type { AgentRow, ConversationRow } from "../storage/tables.js";
import type { CredentialKind, Validity } from "./credentials.js";

export interface Grant {
  userId: string;
  /** The hub's owner reaches every agent and every conversation. */
  owner: boolean;
  agentIds: string[];
  scopes: Scope[];
  /** What the backend says of the user. Only the agent is told. */
  claims?: JsonObject;
  /** Set for a share link, which has no scopes and can only watch this conversation. */
  conversationId?: string;
  /** What a share link's maker called it. */
  shareName?: string;
  /** The user who made a share link. */
  sharedBy?: string;
}

/** A caller of the app API. It is plain data, so a ticket can carry it. */
export interface Person extends Grant, Validity {
  credentialId: string;
  /** Whose share of the hub's budgets it uses. */
  holder: string;
}

export const userHolder = (userId: string): string => `user ${userId}`;

/** All tokens of a user have one share, and all of that user's share links have another. */
export const holderOf = ({ userId, conversationId, sharedBy }: Grant): string =>
  conversationId ? `guests of ${sharedBy ?? conversationId}` : userHolder(userId);

export const OWNER: Grant = { userId: OWNER_ID, owner: true, agentIds: [], scopes: [...SCOPES] };

export const ADMIN_KEY: CredentialKind<Grant> = { name: "admin key", evenWhenFull: true };
export const USER_TOKEN: CredentialKind<Grant> = { name: "token", evenWhenFull: true };
export const SHARE_LINK: CredentialKind<Grant> = { name: "share link" };

export const reachesAgent = (person: Grant, id: string): boolean => person.owner || person.agentIds.includes(id);

export function requireScope(person: Grant, scope: Scope): void {
  if (person.scopes.includes(scope)) return;
  const problem = person.conversationId ? "a share link can only watch" : `the token lacks the scope "${scope}"`;
  throw new Refusal("forbidden", problem);
}

/** An agent that the person may reach. Someone else's looks like one that does not exist. */
export async function agentEvenIfRevoked(session: Session, person: Grant, id: string, scope: Scope): Promise<AgentRow> {
  requireScope(person, scope);
  const agent = reachesAgent(person, id) ? await readOne(session, agentById({ id })) : undefined;
  if (!agent) throw noSuchAgent(id);
  return agent;
}

/** An agent that the person may use, which a revoked one is not. */
export async function agentFor(session: Session, person: Grant, id: string, scope: Scope): Promise<AgentRow> {
  const agent = await agentEvenIfRevoked(session, person, id, scope);
  if (agent.revokedAt !== null) throw noSuchAgent(id);
  return agent;
}

/** A conversation that the person may use, or only watch. Someone else's looks like one that does not exist. */
export async function conversationFor(
  session: Session,
  person: Grant,
  id: string,
  need: Scope | "watch",
): Promise<ConversationRow> {
  if (need !== "watch") requireScope(person, need);
  else if (!person.conversationId) requireScope(person, "chat");
  const found = await readOne(session, conversationById({ id }));
  const isTheirs = found?.ownerId === person.userId && person.agentIds.includes(found.agentId);
  const mayReach = person.conversationId ? person.conversationId === id : person.owner || isTheirs;
  if (!found || !mayReach) throw noSuchConversation(id);
  return found;
}
