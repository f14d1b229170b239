import { z } from "zod";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import { agentFor, conversationFor } from "../access/person.js";
import type { Core } from "../core.js";
import { type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { announceAgent } from "../records/agents.js";
import { agentOffer, conversationOffer, storeAgentOffer } from "./offers.js";
import { conversationSchema } from "./schemas.js";
import { chooseSettings, updateConversation } from "./settings.js";
import { settingsSchemas, usageSchema } from "./settings-schemas.js";
import { conversationView } from "./views.js";

/** The routes for settings, commands and usage, of apps and of agents. */
export function settingsRoutes(core: Core, access: Access, ledgers: Ledgers): Route[] {
  const { store } = core;
  const { offer, values } = settingsSchemas(core.limits.nameLength);
  return [
    route({
      method: "GET",
      path: "/api/v1/agents/:agentId/offer",
      summary: "Read the settings and commands that a new conversation would have",
      auth: access.person,
      answer: offer,
      async handle({ caller, params }) {
        const { id } = await agentFor(store, caller, params.agentId, "chat");
        return ledgers.run("read", id, agentOffer);
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/offer",
      summary: "Read a conversation's settings, with their current values, and its commands",
      auth: access.person,
      answer: offer,
      async handle({ caller, params }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "chat");
        return ledgers.run("read", agentId, async (state) => conversationOffer(state, await state.conversation(id)));
      },
    }),
    route({
      method: "PATCH",
      path: "/api/v1/conversations/:conversationId/settings",
      summary: "Choose values for some of a conversation's settings",
      auth: access.person,
      body: values,
      answer: conversationSchema,
      async handle({ caller, params, body }) {
        const { agentId, id } = await conversationFor(store, caller, params.conversationId, "chat");
        return conversationView(
          await ledgers.run("write", agentId, (state) => chooseSettings(state, id, body, caller)),
        );
      },
    }),
    route({
      method: "PUT",
      path: RUNTIME_PATHS.offer,
      summary: "Declare the settings and commands of new conversations",
      auth: access.lease,
      maxBytes: "offerBytes",
      body: offer,
      async handle({ caller, body }) {
        await ledgers.run("alone", caller, (state) => state.write(storeAgentOffer(caller.agentId, body)));
        await announceAgent(core, caller.agentId);
      },
    }),
    route({
      method: "PATCH",
      path: "/api/v1/runtime/conversations/:conversationId",
      summary: "Report a conversation's settings, commands and usage",
      auth: access.lease,
      maxBytes: "offerBytes",
      body: offer
        .partial()
        .extend({ historyGeneration: z.int(), values: values.optional(), usage: usageSchema.optional() }),
      handle({ caller, params, body }) {
        const mode = (body.settings ?? body.commands) ? "alone" : "write";
        return ledgers.run(mode, caller, (state) => updateConversation(state, params.conversationId, body));
      },
    }),
  ];
}
