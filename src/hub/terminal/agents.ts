// The agent's way to the bridge: where it is, and the `agent_auth` handshake.

import { z } from "zod";
import { keepAlive } from "../../net/keep-alive.js";
import { Refusal } from "../../protocol/errors.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { TERMINAL_CLOSE, TERMINAL_CONTROL_FEATURE, terminalAgentAuthSigningMessage } from "../../protocol/terminal.js";
import type { Access } from "../access/access.js";
import { isLeaseId } from "../access/lease-credential.js";
import type { Core } from "../core.js";
import { asRefusal } from "../http/requests.js";
import { type Connection, type Route, route, type SocketRoute } from "../http/route.js";
import { closeSocket } from "../http/upgrades.js";
import type { Lease } from "../records/agents.js";
import { AgentSocket } from "./agent-socket.js";
import { authSchema, parseFrame, refuse } from "./frames.js";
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
  async function admit({ socket, stream, admit }: Connection, frame: Buffer): Promise<void> {
    const auth = parseFrame(authSchema, frame);
    const early = (): void => closeSocket(socket, TERMINAL_CLOSE.badFrame, "wait for auth_ok before sending output");
    socket.once("message", early);
    const lease = await authenticate(access, auth);
    // A hub that never sees a terminal never loads the emulator.
    const { TerminalScreen } = await import("../../screen/screen.js");
    if (socket.readyState !== socket.OPEN) return;
    socket.off("message", early);
    const speaksControl = auth.features?.includes(TERMINAL_CONTROL_FEATURE) ?? false;
    const release = access.guard.watch(lease, ({ refusal }) => {
      refuse(socket, refusal);
      end();
    });
    admit();
    keepAlive(socket, stream);
    socket.send(JSON.stringify({ type: "auth_ok", features: speaksControl ? [TERMINAL_CONTROL_FEATURE] : undefined }));
    const end = hosts.open(new AgentSocket(core, socket, lease, speaksControl), TerminalScreen);
    socket.once("close", release).once("close", end);
  }

  function start(connection: Connection): void {
    const { socket } = connection;
    const { authTimeoutMs } = core.limits;
    const silent = (): void =>
      closeSocket(socket, TERMINAL_CLOSE.authTimeout, `no agent_auth frame came within ${authTimeoutMs} ms`);
    const timer = setTimeout(silent, authTimeoutMs);
    socket.once("close", () => clearTimeout(timer));
    socket.once("message", (frame: Buffer) => {
      clearTimeout(timer);
      admit(connection, frame).catch((error) => refuse(socket, asRefusal(error, core.log)));
    });
  }

  return {
    path: `${BRIDGE_PATH}/agent`,
    summary: "An agent's shared terminal; the first frame is agent_auth",
    maxBytes: "terminalFrameBytes",
    accept: async () => start,
  };
}
