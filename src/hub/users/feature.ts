import { z } from "zod";
import type { Access } from "../access/access.js";
import { userIdSchema } from "../access/acting.js";
import { listConversations } from "../chat/conversation-list.js";
import type { Eraser } from "../chat/eraser.js";
import { conversationPageSchema, pageLimit } from "../chat/schemas.js";
import type { Core } from "../core.js";
import { beginDownload, sendChunks } from "../http/download.js";
import { validate } from "../http/json-input.js";
import { type Feature, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { UserDeletions } from "./deletion.js";
import { exportUser } from "./export.js";
import { revokeTokens } from "./revocation.js";

/** What a backend does with one of its users. The hub has no list of users, so an unknown one is one without data. */
export function usersFeature(core: Core, { admin: auth }: Access, ledgers: Ledgers, eraser: Eraser): Feature {
  const deletions = new UserDeletions(core, eraser);
  const idSchema = userIdSchema(core.limits);
  const named = (params: { userId: string }): string => validate(idSchema, params.userId, "userId");
  return {
    close: deletions.close,
    routes: [
      route({
        method: "GET",
        path: "/api/v1/users/:userId/conversations",
        summary: "List a user's conversations with all agents, the most recently active first",
        auth,
        query: z.object({ cursor: z.string().optional(), limit: pageLimit }),
        answer: conversationPageSchema,
        handle: ({ params, query }) => listConversations(core, { ownerId: named(params) }, query),
      }),
      route({
        method: "DELETE",
        path: "/api/v1/users/:userId/tokens",
        summary: "Revoke a user's tokens, which closes their sockets",
        auth,
        handle: ({ params }) => revokeTokens(core, named(params)),
      }),
      route({
        method: "GET",
        path: "/api/v1/users/:userId/export",
        summary: "Download a user's conversations, files and canvases as one JSON document",
        auth,
        answer: "application/json",
        async handle({ params, response }) {
          const document = exportUser(core, ledgers, named(params));
          beginDownload(response, "user.json", "application/json");
          await sendChunks(document, response);
        },
      }),
      route({
        method: "DELETE",
        path: "/api/v1/users/:userId",
        summary: "Delete all that is stored for a user, and end their tokens, share links and sockets",
        auth,
        handle: ({ params }) => deletions.delete(named(params)),
      }),
    ],
  };
}
