import { z } from "zod";
import { OWNER_ID } from "../../protocol/app-api.js";
import type { Access } from "../access/access.js";
import { actingUser, userIdSchema } from "../access/acting.js";
import { agentEvenIfRevoked, agentFor, conversationFor } from "../access/person.js";
import { CREDENTIAL_REVOKED } from "../access/socket-guard.js";
import type { Core } from "../core.js";
import { compressing } from "../http/compression.js";
import { beginDownload, sendChunks } from "../http/download.js";
import { idempotencyKey, lineSchema } from "../http/json-input.js";
import { type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { listConversations } from "./conversation-list.js";
import { clearConversation, createConversation, deleteConversation, renameConversation } from "./conversations.js";
import type { Eraser } from "./eraser.js";
import { EXPORT_FORMATS, type Exports } from "./export.js";
import { streamingIn, withdrawnIn } from "./history.js";
import { choiceSchema, type Hosts, needsWorkspace } from "./hosts.js";
import { queryNumbers } from "./query-numbers.js";
import { conversationPageSchema, conversationSchema, headSchema, pageLimit } from "./schemas.js";
import { requireChoosable } from "./settings.js";
import { settingsSchemas } from "./settings-schemas.js";
import { stampsAt } from "./stamps.js";
import { CONVERSATION_DELETED } from "./topics.js";
import { conversationView, watchedView } from "./views.js";

/** The app API's routes for whole conversations. */
export function conversationRoutes(
  core: Core,
  { person: auth, credentials }: Access,
  ledgers: Ledgers,
  exports: Exports,
  eraser: Eraser,
  hosts: Hosts,
): Route[] {
  const { store, bus } = core;
  const title = lineSchema(core.limits.nameLength);
  const user = userIdSchema(core.limits).optional();
  return [
    route({
      method: "POST",
      path: "/api/v1/agents/:agentId/conversations",
      summary: "Start a conversation",
      auth,
      headers: { "Idempotency-Key": "Sending the same key again gives the same conversation." },
      body: z.object({
        title: title.optional(),
        settings: settingsSchemas(core.limits.nameLength).values.optional(),
        workspace: choiceSchema.optional(),
        userId: user,
      }),
      answer: conversationSchema,
      async handle({ caller, params, body: { workspace, userId, ...body }, incoming, response }) {
        const agent = await agentFor(store, caller, params.agentId, "chat");
        const { id } = agent;
        const ownerId = await actingUser(store, caller, userId);
        const request = { ownerId, ...body, key: idempotencyKey(incoming, title) };
        if (needsWorkspace(agent, caller, workspace)) {
          const asking = { agentId: id, userId: caller.userId, response };
          return conversationView(await hosts.createConversation(asking, request, workspace));
        }
        return ledgers.run("write", id, async (state) => {
          if (body.settings) await requireChoosable(state, caller, body.settings);
          // Otherwise a slow request could leave a conversation behind a deleted user.
          if (!caller.owner) state.write(await credentials.guardOf(caller, state.session));
          return conversationView(await createConversation(state, request));
        });
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/agents/:agentId/conversations",
      summary: "List conversations, the most recently active first",
      auth,
      query: z.object({ cursor: z.string().optional(), limit: pageLimit, userId: user }),
      answer: conversationPageSchema,
      async handle({ caller, params, query }) {
        const { id } = await agentEvenIfRevoked(store, caller, params.agentId, "chat");
        const ownerId = await actingUser(store, caller, query.userId);
        return listConversations(core, { agentId: id, ownerId: ownerId === OWNER_ID ? undefined : ownerId }, query);
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId",
      summary: "Read a conversation's own fields",
      auth,
      answer: conversationSchema,
      handle: async ({ caller, params }) =>
        watchedView(await conversationFor(store, caller, params.conversationId, "watch"), caller),
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/head",
      summary: "Read how far a conversation has come, to check a live view",
      auth,
      query: z.object({ stamps: queryNumbers }),
      answer: headSchema,
      async handle({ caller, params, query }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "watch");
        return ledgers.run("read", agentId, async (state) => {
          const conversation = await state.conversation(id);
          const streaming = (await streamingIn(state, conversation)).map(({ id, revision }) => ({ id, revision }));
          const withdrawn = await withdrawnIn(state, id);
          const stamps = query.stamps && (await stampsAt(state, id, query.stamps));
          return { conversation: watchedView(conversation, caller), streaming, withdrawn, stamps };
        });
      },
    }),
    route({
      method: "PATCH",
      path: "/api/v1/conversations/:conversationId",
      summary: "Rename a conversation",
      auth,
      body: z.object({ title }),
      answer: conversationSchema,
      async handle({ caller, params, body }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "chat");
        return conversationView(
          await ledgers.run("write", agentId, (state) => renameConversation(state, id, body.title)),
        );
      },
    }),
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/clear",
      summary: "Remove a conversation's messages and files",
      auth,
      answer: conversationSchema,
      async handle({ caller, params }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "chat");
        const cleared = await eraser.begin(agentId, (state) => clearConversation(state, id));
        await eraser.erase(id);
        return conversationView(cleared);
      },
    }),
    route({
      method: "DELETE",
      path: "/api/v1/conversations/:conversationId",
      summary: "Delete a conversation, with its files, canvas and share links",
      auth,
      async handle({ caller, params }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "chat");
        await eraser.begin(agentId, (state) => deleteConversation(state, id));
        bus.publish(CONVERSATION_DELETED, { agentId, conversationId: id });
        await eraser.erase(id);
        bus.publish(CREDENTIAL_REVOKED, null);
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/export",
      summary: "Download a whole conversation as Markdown or JSON",
      auth,
      query: z.object({ format: z.enum(["markdown", "json"]).default("markdown") }),
      answer: "*/*",
      async handle({ caller, params, query, response }) {
        const conversation = await conversationFor(store, caller, params.conversationId, "watch");
        const format = EXPORT_FORMATS[query.format];
        const body = compressing(response);
        beginDownload(response, `${conversation.id}.${format.extension}`, format.contentType);
        // An export is made to be passed on.
        const exported = { ...conversation, runtimeSessionId: null, usage: null, workspace: null };
        await sendChunks(exports[query.format](exported), body);
      },
    }),
  ];
}
