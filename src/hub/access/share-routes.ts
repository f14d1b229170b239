// Links that let someone watch one conversation, and nothing else, until they are revoked.

import { z } from "zod";
import type { Share } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import { lineSchema } from "../http/json-input.js";
import { type Route, route } from "../http/route.js";
import { isoTime } from "../ids.js";
import { noSuchConversation } from "../records/conversations.js";
import { requireQuota } from "../records/quota.js";
import { mustChange, query } from "../storage/query.js";
import { commitOr } from "../storage/store.js";
import type { CredentialRow } from "../storage/tables.js";
import type { Access } from "./access.js";
import { conversationFor, type Grant, SHARE_LINK } from "./person.js";
import { CREDENTIAL_REVOKED } from "./socket-guard.js";

const sharesOf = query((db, p: { conversationId: string }) =>
  db
    .selectFrom("credentials")
    .select(["id", "claims", "createdAt"])
    .where("conversationId", "=", p.conversationId)
    .where("kind", "=", SHARE_LINK.name)
    .orderBy("createdAt"),
);

const deleteShare = query((db, p: { conversationId: string; shareId: string }) =>
  db
    .deleteFrom("credentials")
    .where("id", "=", p.shareId)
    .where("conversationId", "=", p.conversationId)
    .where("kind", "=", SHARE_LINK.name),
);

const shareSchema = z.object({ id: z.string(), name: z.string().optional(), createdAt: z.iso.datetime() });
const shareView = ({ id, claims, createdAt }: Pick<CredentialRow, "id" | "claims" | "createdAt">): Share => ({
  id,
  name: (JSON.parse(claims) as Grant).shareName,
  createdAt: isoTime(createdAt),
});

export function shareRoutes(core: Core, { person: auth, credentials }: Access): Route[] {
  const { store, bus, limits } = core;
  return [
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/shares",
      summary: "Make a link for watching a conversation",
      auth,
      body: z.object({ name: lineSchema(limits.nameLength).trim().min(1).optional() }),
      answer: shareSchema.extend({ token: z.string(), url: z.string() }),
      async handle({ caller, params: { conversationId }, body, incoming }) {
        const { ownerId } = await conversationFor(store, caller, conversationId, "chat");
        await requireQuota(store, limits, caller.userId, 0);
        const grant: Grant = { userId: "guest", owner: false, agentIds: [], scopes: [], conversationId };
        const { token, row, write } = credentials.draft(
          SHARE_LINK,
          { ...grant, shareName: body.name, sharedBy: caller.userId },
          { conversationId, userId: ownerId },
        );
        await commitOr(store, [write], () => noSuchConversation(conversationId));
        return { ...shareView(row), token, url: `${core.publicUrl ?? incoming.origin}/#share=${token}` };
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/shares",
      summary: "List a conversation's share links",
      auth,
      answer: z.object({ shares: z.array(shareSchema) }),
      async handle({ caller, params }) {
        await conversationFor(store, caller, params.conversationId, "chat");
        return { shares: (await store.read(sharesOf(params))).map(shareView) };
      },
    }),
    route({
      method: "DELETE",
      path: "/api/v1/conversations/:conversationId/shares/:shareId",
      summary: "Revoke a share link, which closes its viewers",
      auth,
      async handle({ caller, params }) {
        await conversationFor(store, caller, params.conversationId, "chat");
        await commitOr(
          store,
          [mustChange(deleteShare(params))],
          () => new Refusal("not_found", "there is no such share link"),
        );
        bus.publish(CREDENTIAL_REVOKED, null);
      },
    }),
  ];
}
