// How an agent reaches the bridge: the route that gives its URL, and the `agent_auth` handshake.

import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { TERMINAL_CLOSE, TERMINAL_CONTROL_FEATURE, terminalAgentAuthSigningMessage } from "../../protocol/terminal.js";
import type { Access } from "../access/access.js";
import { isLeaseId } from "../access/lease-credential.js";
import type { Core } from "../core.js";
import type { Connection } from "../http/connection.js";
import { type Route, route, type SocketRoute, socketRoute } from "../http/route.js";
import { conversationById, noSuchConversation } from "../records/conversations.js";
import { can, type Lease, leasesOf, takesWork } from "../records/leases.js";
import { readOne } from "../storage/store.js";
import { AgentSocket, TERMINAL_SOCKET } from "./agent-socket.js";
import { authSchema, parseFrame } from "./frames.js";
import type { Hosts } from "./hosts.js";
import { terminalIdOf } from "./messages.js";

const BRIDGE_PATH = "/ws/terminal";

/** Whether another process shares the agent's terminal: of those that have one and take work, the oldest does. */
async function standsBy({ store }: Core, { agentId, epoch }: Lease): Promise<boolean> {
  const leases = await store.read(leasesOf({ agentId }));
  return epoch !== (leases.find((lease) => takesWork(lease) && can(lease, "terminal"))?.epoch ?? epoch);
}

export function configRoute(core: Core, access: Access): Route {
  return route({
    method: "GET",
    path: RUNTIME_PATHS.bridgeConfig,
    summary: "Where an agent shares its terminal",
    auth: access.signed,
    query: z.object({ runtimeEpoch: z.coerce.number().int().optional() }),
    answer: z.object({ url: z.string(), standBy: z.literal(true).optional() }),
    handle: async ({ caller, query: { runtimeEpoch: epoch }, incoming }) => ({
      url: incoming.socketOrigin + BRIDGE_PATH,
      standBy: (epoch !== undefined && (await standsBy(core, { agentId: caller.id, epoch }))) || undefined,
    }),
  });
}

/** The lease that an `agent_auth` frame proves. Its `instance_id` is not signed, and so counts for nothing. */
async function authenticate(access: Access, auth: z.infer<typeof authSchema>): Promise<Lease> {
  const { public_key: publicKey, signature, nonce, timestamp } = auth;
  const text = terminalAgentAuthSigningMessage({ ...auth, publicKey });
  const signer = await access.signer({ publicKey, signature, text, signedAt: Math.round(timestamp * 1000), nonce });
  const lease = await access.leaseHolder(auth.runtimeLeaseCredential);
  const { agentId, epoch, handlerIdentity } = lease;
  if (agentId !== signer.id) throw new Refusal("forbidden", "the lease belongs to another agent than the key");
  if (
    auth.runtimeEpoch !== String(epoch) ||
    !isLeaseId(lease, auth.leaseId) ||
    auth.handlerIdentity !== handlerIdentity
  ) {
    throw new Refusal("unauthenticated", "runtimeEpoch, leaseId or handlerIdentity is not that of the lease");
  }
  return { agentId, epoch };
}

export function agentSocket(core: Core, access: Access, hosts: Hosts): SocketRoute {
  async function admit(connection: Connection, auth: z.infer<typeof authSchema>): Promise<void> {
    connection.onFrame(() => connection.close(TERMINAL_CLOSE.badFrame, "wait for auth_ok before sending output"));
    const lease = await authenticate(access, auth);
    if (await standsBy(core, lease)) {
      return connection.close(TERMINAL_CLOSE.replaced, "another process of this agent shares its terminal");
    }
    const { conversationId } = auth;
    if (conversationId) {
      const found = await readOne(core.store, conversationById({ id: conversationId }));
      if (found?.agentId !== lease.agentId || found.workspace === null) throw noSuchConversation(conversationId);
    }
    // A hub that never sees a terminal never loads the emulator.
    const { TerminalScreen } = await import("../../screen/screen.js");
    if (!connection.isOpen) return;
    connection.admit(lease);
    const speaksControl = auth.features?.includes(TERMINAL_CONTROL_FEATURE) ?? false;
    const features = speaksControl ? [TERMINAL_CONTROL_FEATURE] : undefined;
    const terminalId = terminalIdOf({ agentId: lease.agentId, conversationId });
    connection.onEnd(hosts.open(new AgentSocket(core, connection, lease, speaksControl, terminalId), TerminalScreen));
    connection.socket.send(JSON.stringify({ type: "auth_ok", features }));
  }

  return socketRoute({
    ...TERMINAL_SOCKET,
    path: `${BRIDGE_PATH}/agent`,
    summary: "An agent's shared terminal; the first frame is agent_auth",
    firstFrame: { name: "agent_auth frame", lateCode: TERMINAL_CLOSE.authTimeout },
    missedPings: 1,
    open: (connection) => connection.onFrame((frame) => admit(connection, parseFrame(authSchema, frame))),
  });
}
