import type { ServerResponse } from "node:http";
import { z } from "zod";
import type { AgentSessionPage } from "../../protocol/agent-requests.js";
import type { WorkspaceChoice } from "../../protocol/workspaces.js";
import type { Access } from "../access/access.js";
import { agentFor, conversationFor, type Person } from "../access/person.js";
import type { Core } from "../core.js";
import { idempotencyKey, lineSchema, textSchema } from "../http/json-input.js";
import { type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { AgentAsker, Asking } from "./agent-requests.js";
import { AgentSessions, CURSOR_LENGTH } from "./agent-sessions.js";
import type { Forks } from "./forks.js";
import { type Hosts, needsWorkspace, placeSchema } from "./hosts.js";
import { conversationSchema } from "./schemas.js";
import { conversationView } from "./views.js";

const optionalText = z.string().optional();
const sessionPageSchema: z.ZodType<AgentSessionPage> = z.object({
  sessions: z.array(
    z.object({ id: z.string(), title: optionalText, updatedAt: optionalText, conversationId: optionalText }),
  ),
  nextCursor: optionalText,
});

/** What needs an agent's answer: its own sessions, and forks. */
export function sessionRoutes(
  core: Core,
  access: Access,
  ledgers: Ledgers,
  asker: AgentAsker,
  forks: Forks,
  hosts: Hosts,
): Route[] {
  const { store } = core;
  const line = lineSchema(core.limits.nameLength);
  const sessions = new AgentSessions(core, ledgers, asker);

  /** A host has sessions for each folder and coding agent. */
  async function askingAbout(
    place: WorkspaceChoice,
    caller: Person,
    id: string,
    response: ServerResponse,
  ): Promise<Asking> {
    const agent = await agentFor(store, caller, id, "chat");
    const asking = { agentId: agent.id, userId: caller.userId, response };
    return needsWorkspace(agent, caller, place) ? { ...asking, workspace: await hosts.locate(asking, place) } : asking;
  }

  return [
    route({
      method: "GET",
      path: "/api/v1/agents/:agentId/sessions",
      summary: "List the sessions that an agent keeps by itself",
      auth: access.owner,
      query: placeSchema.extend({ cursor: textSchema.max(CURSOR_LENGTH).optional() }),
      answer: sessionPageSchema,
      async handle({ caller, params, query, response }) {
        const { cursor, ...place } = query;
        return sessions.list(await askingAbout(place, caller, params.agentId, response), cursor);
      },
    }),
    route({
      method: "POST",
      path: "/api/v1/agents/:agentId/sessions",
      summary: "Continue one of an agent's own sessions as a conversation; asking again gives the same one",
      auth: access.owner,
      body: placeSchema.extend({ sessionId: line, title: line.optional() }),
      answer: conversationSchema,
      async handle({ caller, params, body, response }) {
        const { sessionId, title, ...place } = body;
        const asking = await askingAbout(place, caller, params.agentId, response);
        const offer = asking.workspace && (await hosts.start(asking, asking.workspace));
        return conversationView(await sessions.continue(asking, sessionId, { title, offer }));
      },
    }),
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/fork",
      summary: "Start a conversation that goes on from this one's history",
      auth: access.person,
      headers: { "Idempotency-Key": "Sending the same key again gives the same fork." },
      answer: conversationSchema,
      async handle({ caller, params, incoming, response }) {
        const source = await conversationFor(store, caller, params.conversationId, "chat");
        const asking = { agentId: source.agentId, userId: caller.userId, response };
        return conversationView(await forks.fork(asking, source, idempotencyKey(incoming, line)));
      },
    }),
  ];
}
