// A backend that names one of its users in a request.

import type { z } from "zod";
import { OWNER_ID } from "../../protocol/app-api.js";
import type { JsonObject } from "../../protocol/app-data.js";
import { Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import { lineSchema } from "../http/json-input.js";
import { requireNotInDeletion } from "../records/user-deletions.js";
import type { Session } from "../storage/store.js";
import type { ConversationRow } from "../storage/tables.js";
import type { Person } from "./person.js";

export type Caller = Person & { admin: boolean };

/** What only a backend may say in a prompt's request. */
export interface NamedSender {
  userId?: string;
  claims?: JsonObject;
}

export const userIdSchema = (limits: Limits): z.ZodString =>
  lineSchema(limits.nameLength)
    .refine((id) => id !== OWNER_ID, `"${OWNER_ID}" is the id of the hub's owner; choose another`)
    .refine((id) => id !== "." && id !== "..", `"." and ".." cannot be part of a URL's path; choose another`);

function requireAdmin(caller: Caller, field: string): void {
  if (!caller.admin) throw new Refusal("forbidden", `${field} needs the hub's admin key`);
}

/** The user whom a request is for: the one that it names, or else its caller. */
export async function actingUser(session: Session, caller: Caller, userId?: string): Promise<string> {
  if (userId === undefined) return caller.userId;
  requireAdmin(caller, "userId");
  await requireNotInDeletion(session, userId);
  return userId;
}

/** Who sends a prompt, and what the agent is told of them. */
export async function senderOf(
  session: Session,
  caller: Caller,
  { ownerId }: ConversationRow,
  { userId, claims }: NamedSender,
): Promise<{ senderId: string; claims?: JsonObject }> {
  if (claims) requireAdmin(caller, "claims");
  const senderId = await actingUser(session, caller, userId);
  if (userId !== undefined && userId !== ownerId) throw new Refusal("forbidden", "this is another user's conversation");
  return { senderId, claims: claims ?? caller.claims };
}
