// How a viewer reaches a terminal: a ticket, good once, and the socket that it opens.

import { z } from "zod";
import { API_PREFIX } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import { CAPABILITIES } from "../../protocol/runtime-api.js";
import { isHost } from "../../protocol/workspaces.js";
import type { Access } from "../access/access.js";
import type { CredentialKind } from "../access/credentials.js";
import { agentFor, conversationFor } from "../access/person.js";
import type { Dependencies } from "../access/socket-guard.js";
import type { AgentAsker } from "../chat/agent-requests.js";
import type { Core } from "../core.js";
import { type Route, route, type SocketRoute, socketRoute } from "../http/route.js";
import { isoTime } from "../ids.js";
import { agentView } from "../records/agents.js";
import { TERMINAL_SOCKET } from "./agent-socket.js";
import type { Hosts } from "./hosts.js";
import type { TerminalBus } from "./messages.js";
import { type ViewerGrant, ViewerSocket } from "./viewer-socket.js";

const VIEWER_PATH = "/ws/terminal/viewer";
const TICKET_MS = 60_000;
/** A viewer that has stopped reading cannot answer pings, and it costs little, so it gets two minutes. */
const MISSED_PINGS = 8;

const TICKET: CredentialKind<{ grant: ViewerGrant; holder: Dependencies }> = { name: "terminal ticket" };

export function sessionRoute(core: Core, access: Access, hosts: Hosts, asker: AgentAsker): Route {
  return route({
    method: "POST",
    path: `${API_PREFIX}/agents/:agentId/terminal-sessions`,
    summary: "A URL, good once, at which to watch or control an agent's terminal",
    auth: access.person,
    body: z.object({
      conversationId: z.string().max(100).optional(),
      mode: z.enum(["watch", "control"]),
      takeOver: z.boolean().default(true),
      resumeToken: z.string().max(100).optional(),
    }),
    answer: z.object({ url: z.string(), expiresAt: z.string(), onDemand: z.literal(true).optional() }),
    async handle({ caller, params, body, incoming, response }) {
      // Whoever may control may also just watch.
      const mayControl = body.mode === "control" || caller.scopes.includes("terminal:control");
      const scope = mayControl ? "terminal:control" : "terminal:watch";
      const agent = agentView(await agentFor(core.store, caller, params.agentId, scope));
      const conversationId = isHost(agent) ? body.conversationId : undefined;
      if (isHost(agent) && !caller.owner)
        throw new Refusal("forbidden", "only the hub's owner can use a host's terminals");
      if (!agent.capabilities.includes(CAPABILITIES.terminal) && !(await hosts.exists(agent.id))) {
        const problem = `agent "${agent.name}" shares no terminal; start it with --terminal, or serveAgent({ terminal: true })`;
        throw new Refusal("terminal_unavailable", problem);
      }
      if (isHost(agent)) {
        if (!conversationId)
          throw new Refusal("invalid_request", `${agent.name} has a terminal for each conversation; name one`);
        const { archived } = await conversationFor(core.store, caller, conversationId, scope);
        if (archived)
          throw new Refusal("terminal_unavailable", "an archived conversation has no terminal; put it back first");
        const asking = { agentId: agent.id, userId: caller.userId, response };
        await asker.ask(asking, "host/terminal", { conversationId }, z.object({}));
      }
      const grant = { agentId: agent.id, userId: caller.userId, ...body, conversationId };
      const { credentialId, root, expiresAt } = caller;
      const holder = { credentialId, holder: caller.holder, root, expiresAt };
      const ticket = await access.credentials.issue(TICKET, { grant, holder }, { ttlMs: TICKET_MS, parent: caller });
      return {
        url: `${incoming.socketOrigin}${VIEWER_PATH}?ticket=${ticket.token}`,
        expiresAt: isoTime(ticket.expiresAt),
        onDemand: isHost(agent) || undefined,
      };
    },
  });
}

/** `sockets` is kept up to date with the viewers on this node. */
export function viewerSocket(core: Core, access: Access, bus: TerminalBus, sockets: Set<ViewerSocket>): SocketRoute {
  return socketRoute({
    ...TERMINAL_SOCKET,
    path: VIEWER_PATH,
    summary: "A viewer of an agent's terminal; binary frames are terminal bytes, and text frames are JSON",
    forBrowsers: true,
    missedPings: MISSED_PINGS,
    authenticate: ({ query }) => access.credentials.spend(query.ticket ?? "", TICKET),
    open(connection, { claims: { grant, holder } }) {
      connection.admit({ ...holder, agentId: grant.agentId });
      const socket = new ViewerSocket(core, bus, connection, grant);
      sockets.add(socket);
      connection.onEnd(() => sockets.delete(socket));
    },
  });
}
