// People's way to a canvas: a session from the app API, then a socket that speaks as a y-websocket server does.

import { z } from "zod";
import { API_PREFIX } from "../../protocol/app-api.js";
import type { CanvasSession } from "../../protocol/canvas-sessions.js";
import { Refusal } from "../../protocol/errors.js";
import type { Access } from "../access/access.js";
import type { Credential, CredentialKind } from "../access/credentials.js";
import { agentFor, conversationFor } from "../access/person.js";
import type { Core } from "../core.js";
import type { Incoming } from "../http/incoming.js";
import { type Route, route, type SocketRoute } from "../http/route.js";
import { isoTime } from "../ids.js";
import { noSuchConversation } from "../records/conversations.js";
import { Conflict } from "../storage/store.js";
import { canvasIdSchema } from "./canvas-id.js";
import { Link, type LinkListener } from "./link.js";
import type { Peer } from "./peer.js";
import { type CanvasKey, conversationOf } from "./queries.js";
import { roomName } from "./room.js";
import type { Rooms } from "./rooms.js";

const VIEWER_PATH = "/ws/canvas";
const SESSION_MS = 12 * 60 * 60_000;

/** `credentialId` is the bearer's, so that its sockets count together however many sessions it asks for. */
type Claims = CanvasKey & { credentialId: string };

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
      const claims = { agentId, canvasId, credentialId: caller.credentialId };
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
  async function sessionOf({ params, query }: Incoming): Promise<Credential<Claims>> {
    const session = await access.credentials.find(query.token ?? "", CANVAS_SESSION);
    if (roomName(session.claims) !== params.room) throw new Refusal("forbidden", "the token is for another canvas");
    return session;
  }

  function seat(link: Link, key: CanvasKey): LinkListener {
    const peer: Peer = {
      send: (message, isAnswer) => link.send(message, isAnswer),
      refuse: (refusal) => link.refuse(refusal),
      holdUntil: (done) => link.holdUntil(done),
    };
    const room = rooms.join(key, peer);
    return {
      onFrame(data, isBinary) {
        if (!isBinary) throw new Refusal("invalid_request", "a canvas viewer sends binary frames only");
        room.receive(peer, data);
      },
      onEnd: () => room.leave(peer),
    };
  }

  return {
    path: `${VIEWER_PATH}/:room`,
    summary: "One canvas, for a y-websocket client with a session's `token` in the query",
    maxBytes: "canvasFrameBytes",
    async accept(incoming) {
      try {
        const { claims, root, expiresAt } = await sessionOf(incoming);
        const { agentId, canvasId, credentialId } = claims;
        return (connection) => {
          const link = new Link(core, connection);
          link.open(access, { credentialId, root, expiresAt, agentId }, () => seat(link, { agentId, canvasId }));
        };
      } catch (error) {
        // A browser cannot read a refused upgrade, and y-websocket would try again for ever. A close code stops it.
        return (connection) => new Link(core, connection).refuse(error);
      }
    },
  };
}
