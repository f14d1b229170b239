import { z } from "zod";
import { agentChannel, REALTIME_CLOSE } from "../../protocol/events.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import { conversationFor } from "../access/person.js";
import { issuedToken } from "../access/sign-in-routes.js";
import type { Core } from "../core.js";
import { validate } from "../http/json-input.js";
import { type Feature, route, socketRoute } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { CentrifugeSocket, PING_SECONDS } from "./centrifuge-socket.js";
import { Channels, REALTIME_TOKEN } from "./channels.js";
import { EventStreams, eventIdSchema } from "./event-stream.js";
import { Fanout } from "./fanout.js";

const SOCKET_PATH = "/connection/websocket";
const TOKEN_TTL_MS = 60 * 60_000;

/** Live events, over the Centrifuge protocol and as server-sent events. */
export function realtimeFeature(core: Core, access: Access, ledgers: Ledgers): Feature {
  const { credentials } = access;
  const fanout = new Fanout(core, ledgers);
  const channels = new Channels(core, ledgers, fanout);
  const streams = new EventStreams(core, access.guard, ledgers, fanout);
  const sockets = new Set<CentrifugeSocket>();
  const pings = setInterval(() => {
    for (const socket of sockets) socket.ping();
  }, PING_SECONDS * 1000);

  return {
    routes: [
      route({
        method: "POST",
        path: "/api/v1/realtime/token",
        summary: "Get a token and a URL for a Centrifuge client",
        auth: access.person,
        body: z.object({ compact: z.boolean().default(false) }),
        answer: z.object({ token: z.string(), url: z.string(), expiresAt: z.iso.datetime() }),
        async handle({ caller: person, body: { compact }, incoming }) {
          const issued = await credentials.issue(
            REALTIME_TOKEN,
            { person, compact },
            { ttlMs: TOKEN_TTL_MS, parent: person },
          );
          return { ...issuedToken(issued), url: incoming.socketOrigin + SOCKET_PATH };
        },
      }),
      route({
        method: "POST",
        path: RUNTIME_PATHS.realtimeToken,
        summary: "Get a token for the agent's own channel",
        auth: access.lease,
        async handle({ caller: lease, incoming }) {
          await ledgers.run("read", lease, () => {});
          const { token, expiresAt } = await credentials.issue(REALTIME_TOKEN, { lease }, { ttlMs: TOKEN_TTL_MS });
          return {
            token,
            centrifugo_url: incoming.socketOrigin + SOCKET_PATH,
            channels: [agentChannel(lease.agentId)],
            principal_id: lease.agentId,
            expires_at: Math.floor(expiresAt / 1000),
          };
        },
      }),
      route({
        method: "GET",
        path: "/api/v1/conversations/:conversationId/events",
        summary: "Follow a conversation as server-sent events",
        auth: access.person,
        headers: { "Last-Event-ID": "Every message that has changed since this event is sent again, whole." },
        query: z.object({ compact: z.stringbool().default(false) }),
        answer: "text/event-stream",
        async handle({ caller, params, query, incoming, response }) {
          const conversation = await conversationFor(core.store, caller, params.conversationId, "watch");
          const lastEventId = validate(eventIdSchema, incoming.header("last-event-id"), "Last-Event-ID");
          await streams.serve(
            caller,
            conversation,
            { detail: query.compact ? "compact" : "plain", lastEventId },
            response,
          );
        },
      }),
    ],
    sockets: [
      socketRoute({
        path: SOCKET_PATH,
        summary: "Realtime events, over the Centrifuge JSON protocol",
        maxBytes: "commandBytes",
        firstFrame: { name: "connect command", lateCode: REALTIME_CLOSE.stale },
        closeCode: ({ status }) =>
          status === 401 || status === 404 ? REALTIME_CLOSE.revoked : REALTIME_CLOSE.badRequest,
        expiredCode: REALTIME_CLOSE.expired,
        open(connection) {
          const socket = new CentrifugeSocket(core, access, channels, connection);
          sockets.add(socket);
          connection.onEnd(() => sockets.delete(socket));
        },
      }),
    ],
    gauges: {
      realtime_sockets: { help: "Open Centrifuge sockets", read: () => sockets.size },
      event_streams: { help: "Open streams of server-sent events", read: () => streams.count },
    },
    close() {
      clearInterval(pings);
      streams.close();
      for (const socket of sockets) socket.connection.close(REALTIME_CLOSE.shutdown, "the hub is shutting down");
    },
  };
}
