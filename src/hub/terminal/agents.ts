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
import type { Lease } from "../records/agents.js";
import { AgentSocket, TERMINAL_SOCKET } from "./agent-socket.js";
import { authSchema, parseFrame } from "./frames.js";
import type { Hosts } from "./hosts.js";

const BRIDGE_PATH = "/ws/terminal";

export function configRoute(access: Access): Route {
  return route({
    method: "GET",
    path: RUNTIME_PATHS.bridgeConfig,
    summary: "Where an agent shares its terminal",
    auth: access.signed,
    answer: z.object({ url: z.string() }),
    handle: async ({ incoming }) => ({ url: incoming.socketOrigin + BRIDGE_PATH }),
  });
}

/** The lease that an `agent_auth` frame proves. Its `instance_id` is not signed, and so counts for nothing. */
async function authenticate(access: Access, auth: z.infer<typeof authSchema>): Promise<Lease> {
  const { public_key: publicKey, signature, nonce, timestamp } = auth;
  const text = terminalAgentAuthSigningMessage({ ...auth, publicKey });
  const signer = await access.signer({ publicKey, signature, text, signedAt: Math.round(timestamp * 1000), nonce });
  const agent = await access.leaseHolder(auth.runtimeLeaseCredential);
  const { id, epoch, handlerIdentity } = agent;
  if (id !== signer.id) throw new Refusal("forbidden", "the lease belongs to another agent than the key");
  if (
    auth.runtimeEpoch !== String(epoch) ||
    !isLeaseId(agent, auth.leaseId) ||
    auth.handlerIdentity !== handlerIdentity
  ) {
    throw new Refusal("unauthenticated", "runtimeEpoch, leaseId or handlerIdentity is not that of the lease");
  }
  return { agentId: id, epoch };
}

export function agentSocket(core: Core, access: Access, hosts: Hosts): SocketRoute {
  async function admit(connection: Connection, auth: z.infer<typeof authSchema>): Promise<void> {
    connection.onFrame(() => connection.close(TERMINAL_CLOSE.badFrame, "wait for auth_ok before sending output"));
    const lease = await authenticate(access, auth);
    // A hub that never sees a terminal never loads the emulator.
    const { TerminalScreen } = await import("../../screen/screen.js");
    if (!connection.isOpen) return;
    connection.admit(lease);
    const speaksControl = auth.features?.includes(TERMINAL_CONTROL_FEATURE) ?? false;
    const features = speaksControl ? [TERMINAL_CONTROL_FEATURE] : undefined;
    connection.socket.send(JSON.stringify({ type: "auth_ok", features }));
    connection.onEnd(hosts.open(new AgentSocket(core, connection, lease, speaksControl), TerminalScreen));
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
