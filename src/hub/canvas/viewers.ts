// People's way to a canvas: a session from the app API, then a socket that speaks as a y-websocket server does.

import { z } from "zod";
import { API_PREFIX } from "../../protocol/app-api.js";
import { CANVAS_HEARTBEAT_MS, type CanvasSession } from "../../protocol/canvas-sessions.js";
import { Refusal } from "../../protocol/errors.js";
import type { Access } from "../access/access.js";
import type { CredentialKind } from "../access/credentials.js";
import { agentFor, conversationFor } from "../access/person.js";
import type { Core } from "../core.js";
import { type Route, route, type SocketRoute, socketRoute } from "../http/route.js";
import { isoTime } from "../ids.js";
import { noSuchConversation } from "../records/conversations.js";
import { Conflict } from "../storage/store.js";
import { canvasIdSchema } from "./canvas-id.js";
import { CANVAS_SOCKET, CanvasSocket } from "./canvas-socket.js";
import type { Peer } from "./peer.js";
import { presenceMessage } from "./presence.js";
import { type CanvasKey, conversationOf } from "./queries.js";
import { roomName } from "./room.js";
import type { Rooms } from "./rooms.js";

const VIEWER_PATH = "/ws/canvas";
const SESSION_MS = 12 * 60 * 60_000;
/** A page sees no ping, so it hears a message that says nothing. */
const HEARTBEAT = presenceMessage([]);

/** `credentialId` is the bearer's, so that its sockets count together however many sessions it asks for. */
type Claims = CanvasKey & { credentialId: string; holder?: string; userId?: string };

const CANVAS_SESSION: CredentialKind<Claims> = { name: "canvas session" };

const sessionSchema: z.ZodType<CanvasSession> = z.object({
  url: z.string(),
  room: z.string(),
  token: z.string(),
  expiresAt: z.string(),
});

export function sessionRoute({ store }: Core, access: Access): Route {
  return route({
    method: "POST",
    path: `${API_PREFIX}/agents/:agentId/canvas-sessions`,
    summary: "Open a canvas for a y-websocket client",
    auth: access.person,
    body: z.object({ canvasId: canvasIdSchema }),
    answer: sessionSchema,
    async handle({ caller, params: { agentId }, body: { canvasId }, incoming }): Promise<CanvasSession> {
      await agentFor(store, caller, agentId, "canvas");
      const conversationId = conversationOf(canvasId);
      if (conversationId && (await conversationFor(store, caller, conversationId, "canvas")).agentId !== agentId) {
        throw noSuchConversation(conversationId);
      }
      const claims = {
        agentId,
        canvasId,
        credentialId: caller.credentialId,
        holder: caller.holder,
        userId: caller.userId,
      };
      const { token, expiresAt } = await access.credentials
        .issue(CANVAS_SESSION, claims, { ttlMs: SESSION_MS, parent: caller, conversationId })
        .catch((error: unknown) => {
          throw error instanceof Conflict ? noSuchConversation(canvasId) : error;
        });
      return { url: incoming.socketOrigin + VIEWER_PATH, room: roomName(claims), token, expiresAt: isoTime(expiresAt) };
    },
  });
}

export function viewerSocket(core: Core, access: Access, rooms: Rooms): SocketRoute {
  return socketRoute({
    ...CANVAS_SOCKET,
    path: `${VIEWER_PATH}/:room`,
    summary: "One canvas, for a y-websocket client with a session's `token` in the query",
    forBrowsers: true,
    async authenticate({ params, query }) {
      const session = await access.credentials.find(query.token ?? "", CANVAS_SESSION);
      if (roomName(session.claims) !== params.room) throw new Refusal("forbidden", "the token is for another canvas");
      return { ...session, takesPieces: query.pieces === "true" };
    },
    open(connection, { claims: { agentId, canvasId, credentialId, holder, userId }, root, expiresAt, takesPieces }) {
      connection.admit({ credentialId, holder, root, expiresAt, agentId }, userId);
      const socket = new CanvasSocket(core, connection, userId ?? agentId);
      const peer: Peer = { ...socket.channel(takesPieces), userId, refuse: (refusal) => socket.refuse(refusal) };
      const heartbeats = setInterval(() => peer.sendNow(HEARTBEAT), CANVAS_HEARTBEAT_MS);
      connection.onEnd(() => clearInterval(heartbeats));
      const room = rooms.join({ agentId, canvasId }, peer);
      connection.onFrame((frame, isBinary) => {
        if (!isBinary) throw new Refusal("invalid_request", "a canvas viewer sends binary frames only");
        room.receive(peer, frame);
      });
      connection.onEnd(() => room.leave(peer));
    },
  });
}
