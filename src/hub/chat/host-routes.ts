import type { ServerResponse } from "node:http";
import { z } from "zod";
import type { Access } from "../access/access.js";
import { agentFor, conversationFor, type Person } from "../access/person.js";
import type { Core } from "../core.js";
import { type Route, route } from "../http/route.js";
import type { Asking } from "./agent-requests.js";
import { type Hosts, hostSchema, listingSchema, standingSchema } from "./hosts.js";
import { settingsSchemas } from "./settings-schemas.js";
import { hostTextSchema } from "./workspaces.js";

/** What the owner may see of a host. */
export function hostRoutes(core: Core, { owner: auth }: Access, hosts: Hosts): Route[] {
  async function asking(caller: Person, id: string, response: ServerResponse): Promise<Asking> {
    return { agentId: (await agentFor(core.store, caller, id, "chat")).id, userId: caller.userId, response };
  }
  return [
    route({
      method: "GET",
      path: "/api/v1/agents/:agentId/host",
      summary: "Read a host's coding agents, roots, recent folders and git repositories",
      auth,
      answer: hostSchema,
      handle: async ({ caller, params, response }) => hosts.describe(await asking(caller, params.agentId, response)),
    }),
    route({
      method: "GET",
      path: "/api/v1/agents/:agentId/host/folders",
      summary: "List the folders in a folder of a host",
      auth,
      query: z.object({ folder: hostTextSchema }),
      answer: listingSchema,
      handle: async ({ caller, params, query, response }) =>
        hosts.list(await asking(caller, params.agentId, response), query.folder),
    }),
    route({
      method: "GET",
      path: "/api/v1/agents/:agentId/host/offer",
      summary: "Read the settings and commands of one of a host's coding agents",
      auth,
      query: z.object({ agent: hostTextSchema.optional() }),
      answer: settingsSchemas(core.limits.nameLength).offer,
      handle: async ({ caller, params, query, response }) =>
        hosts.offer(await asking(caller, params.agentId, response), query.agent),
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/worktree",
      summary: "Read what of a conversation's worktree would stay if it were archived or deleted",
      auth,
      answer: standingSchema,
      async handle({ caller, params, response }) {
        const conversation = await conversationFor(core.store, caller, params.conversationId, "chat");
        return hosts.worktreeStanding({ agentId: conversation.agentId, userId: caller.userId, response }, conversation);
      },
    }),
  ];
}
