import { z } from "zod";
import { type Agent, type Identity, SCOPES } from "../../protocol/app-api.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Core } from "../core.js";
import { appDataSchema, lineSchema } from "../http/json-input.js";
import { type Feature, route } from "../http/route.js";
import { storedBytes } from "../records/quota.js";
import { requireNotInDeletion } from "../records/user-deletions.js";
import type { Access } from "./access.js";
import { userIdSchema } from "./acting.js";
import type { AdminKey } from "./admin-key.js";
import { listAgents } from "./agent-list.js";
import { addAgent, enrol } from "./enrolment.js";
import { agentEvenIfRevoked, OWNER, USER_TOKEN } from "./person.js";
import { shareRoutes } from "./share-routes.js";
import { issuedToken, issuedTokenSchema, signInRoutes } from "./sign-in-routes.js";
import { signedRequestOf } from "./signatures.js";

const DEFAULT_TOKEN_SECONDS = 3600;
const MAX_TOKEN_SECONDS = 24 * 3600;

const agentSchema = z.object({
  id: z.string(),
  name: z.string(),
  online: z.boolean(),
  enrolled: z.boolean(),
  capabilities: z.array(z.string()),
  revoked: z.literal(true).optional(),
}) satisfies z.ZodType<Agent>;

const identitySchema: z.ZodType<Identity> = z.object({
  userId: z.string(),
  owner: z.boolean(),
  scopes: z.array(z.enum(SCOPES)),
  conversationId: z.string().optional(),
  storage: z.object({ usedBytes: z.int(), quotaBytes: z.number() }).optional(),
  hubUrl: z.string(),
});

/** Agents' enrolment, and every credential that people hold. */
export function accessFeature(core: Core, access: Access, adminKey: AdminKey): Feature {
  const { store, limits } = core;
  const { credentials } = access;
  const line = lineSchema(limits.nameLength);
  return {
    routes: [
      route({
        method: "GET",
        path: "/api/v1/me",
        summary: "Say what the caller's credential allows",
        auth: access.person,
        answer: identitySchema,
        async handle({ caller: { userId, owner, scopes, conversationId }, incoming }): Promise<Identity> {
          const storage =
            owner || conversationId
              ? undefined
              : { usedBytes: await storedBytes(store, userId), quotaBytes: limits.userStorageBytes };
          return { userId, owner, scopes, conversationId, storage, hubUrl: core.publicUrl ?? incoming.origin };
        },
      }),
      route({
        method: "GET",
        path: "/api/v1/agents",
        summary:
          "List the agents that the caller may use, and on request the revoked ones that still have conversations",
        auth: access.person,
        query: z.object({ includeRevoked: z.enum(["true", "false"]).default("false") }),
        answer: z.object({ agents: z.array(agentSchema) }),
        handle: async ({ caller, query }) => ({
          agents: await listAgents(store, caller, { includeRevoked: query.includeRevoked === "true" }),
        }),
      }),
      route({
        method: "POST",
        path: "/api/v1/agents",
        summary: "Add an agent; without a key, the answer has an enrolment token",
        auth: access.owner,
        body: z.object({ name: line.trim().min(1), publicKey: z.string().optional() }),
        answer: agentSchema.extend({ enrollToken: z.string().optional() }),
        handle: ({ caller, body }) => addAgent(core, credentials, caller, body),
      }),
      route({
        method: "POST",
        path: RUNTIME_PATHS.enroll,
        summary: "Enrol the key that signs this request",
        auth: { name: "signedByNewKey", check: signedRequestOf },
        body: z.object({ token: z.string() }),
        answer: z.object({ agentId: z.string() }),
        handle: async ({ caller, body }) => ({ agentId: await enrol(core, credentials, caller, body.token) }),
      }),
      route({
        method: "POST",
        path: "/api/v1/tokens",
        summary: "Mint a user token",
        auth: access.admin,
        body: z.object({
          userId: userIdSchema(limits),
          agentIds: z.array(line),
          scopes: z.array(z.enum(SCOPES)).default(["chat"]),
          claims: appDataSchema(limits.claimsBytes).optional(),
          ttlSeconds: z.int().positive().max(MAX_TOKEN_SECONDS).default(DEFAULT_TOKEN_SECONDS),
        }),
        answer: issuedTokenSchema,
        async handle({ caller, body: { ttlSeconds, ...grant } }) {
          for (const id of grant.agentIds) await agentEvenIfRevoked(store, OWNER, id, "chat");
          await requireNotInDeletion(store, grant.userId);
          const terms = { ttlMs: ttlSeconds * 1000, parent: caller, userId: grant.userId };
          return issuedToken(await credentials.issue(USER_TOKEN, { ...grant, owner: false }, terms));
        },
      }),
      route({
        method: "POST",
        path: "/api/v1/admin/key",
        summary: "Replace the admin key, which ends every token and sign-in",
        auth: access.admin,
        answer: z.object({ adminKey: z.string() }),
        handle: async () => ({ adminKey: await adminKey.rotate() }),
      }),
      ...signInRoutes(core, access),
      ...shareRoutes(core, access),
    ],
  };
}
