// An agent's way to its canvases: a token for its current lease, and a signed upgrade.

import { z } from "zod";
import { CANVAS_RELAY_PATH } from "../../protocol/canvas-frames.js";
import { Refusal } from "../../protocol/errors.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import type { CredentialKind } from "../access/credentials.js";
import { signedRequestOf } from "../access/signatures.js";
import type { Core } from "../core.js";
import { type Route, route, type SocketRoute, socketRoute } from "../http/route.js";
import { findLease, type Lease } from "../records/leases.js";
import { CANVAS_SOCKET, CanvasSocket } from "./canvas-socket.js";
import { JoinedCanvases } from "./joined-canvases.js";
import type { Rooms } from "./rooms.js";

/** How long a token opens sockets. An open one lives as long as its lease. */
const TOKEN_MS = 60 * 60_000;

const CANVAS_TOKEN: CredentialKind<Lease> = { name: "canvas token" };

async function liveLease({ store }: Core, lease: Lease): Promise<Lease> {
  const found = await findLease(store, lease);
  if (found instanceof Refusal) throw found;
  return lease;
}

export function tokenRoute(core: Core, access: Access): Route {
  return route({
    method: "POST",
    path: RUNTIME_PATHS.canvasToken,
    summary: "Get a token for the canvas relay, tied to the current lease",
    auth: access.signed,
    body: z.object({
      // An addition: with it, a process that has been fenced cannot borrow its successor's lease.
      runtimeEpoch: z
        .string()
        .regex(/^\d{1,15}$/)
        .optional(),
    }),
    answer: z.object({ token: z.string(), relay_url: z.string(), expires_at: z.number() }),
    async handle({ caller, body, incoming }) {
      const lease = await liveLease(core, { agentId: caller.id, epoch: Number(body.runtimeEpoch ?? caller.epoch) });
      const { token, expiresAt } = await access.credentials.issue(CANVAS_TOKEN, lease, { ttlMs: TOKEN_MS });
      return { token, relay_url: incoming.socketOrigin, expires_at: Math.floor(expiresAt / 1000) };
    },
  });
}

export function agentSocket(core: Core, access: Access, rooms: Rooms): SocketRoute {
  const { limits } = core;
  return socketRoute({
    ...CANVAS_SOCKET,
    path: CANVAS_RELAY_PATH,
    summary: "An agent's canvases, after a signed upgrade",
    async authenticate(incoming) {
      const { token, agentId } = incoming.query;
      const agent = await access.signer(await signedRequestOf(incoming, new Uint8Array()));
      const claims = token === undefined ? undefined : (await access.credentials.find(token, CANVAS_TOKEN)).claims;
      if ([agentId, claims?.agentId].some((id) => id !== undefined && id !== agent.id)) {
        throw new Refusal("forbidden", "the agentId or the token belongs to another agent than the key");
      }
      return liveLease(core, { agentId: agent.id, epoch: claims?.epoch ?? agent.epoch });
    },
    open(connection, lease) {
      connection.admit(lease);
      const canvases = new JoinedCanvases(limits, rooms, new CanvasSocket(core, connection, lease.agentId), lease);
      connection.onFrame((frame, isBinary) => canvases.receive(frame, isBinary));
      connection.onEnd(() => canvases.leaveAll());
    },
  });
}
