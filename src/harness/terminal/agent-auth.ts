import { type TerminalAgentAuthFrame, terminalAgentAuthSigningMessage } from "../../protocol/terminal.js";
import { type AgentKeyPair, signText } from "../identity/index.js";

/** The lease that an `agent_auth` frame is bound to. */
export interface TerminalAuthLease {
  instanceId: string;
  leaseId: string;
  runtimeEpoch: string;
  runtimeLeaseCredential: string;
  handlerIdentity: string;
}

const LEASE_FIELDS = ["instanceId", "leaseId", "runtimeEpoch", "runtimeLeaseCredential", "handlerIdentity"] as const;

/** Builds and signs the first frame for a terminal bridge. `timestamp` is in Unix seconds. */
export function createTerminalAgentAuth(input: {
  lease: TerminalAuthLease;
  keys: AgentKeyPair;
  timestamp?: number;
  nonce?: string;
}): TerminalAgentAuthFrame {
  const { lease, keys, timestamp = Math.floor(Date.now() / 1000), nonce = crypto.randomUUID() } = input;
  const missing = LEASE_FIELDS.find((name) => typeof lease?.[name] !== "string" || !lease[name].trim());
  if (missing) throw new TypeError(`the lease is incomplete: it has no ${missing}`);
  const { runtimeLeaseCredential, handlerIdentity, runtimeEpoch, leaseId } = lease;
  if (!/^[1-9]\d*$/.test(runtimeEpoch)) {
    throw new TypeError(`the lease's runtimeEpoch must be a positive integer, not ${JSON.stringify(runtimeEpoch)}`);
  }
  if (keys.publicKey.length !== 32)
    throw new TypeError(`the public key must be 32 bytes, not ${keys.publicKey.length}`);
  const publicKey = Buffer.from(keys.publicKey).toString("base64");
  const proof = { runtimeLeaseCredential, handlerIdentity, runtimeEpoch, leaseId };
  const text = terminalAgentAuthSigningMessage({ publicKey, timestamp, nonce, ...proof });
  return {
    type: "agent_auth",
    instance_id: lease.instanceId,
    service: "terminal",
    public_key: publicKey,
    timestamp,
    nonce,
    signature: signText(keys, text).toString("base64"),
    ...proof,
  };
}

/** The URL of a bridge's socket for agents: `bridgeUrl`, which must be `ws` or `wss`, and `/agent`. */
export function terminalAgentWebSocketUrl(bridgeUrl: string): string {
  const url = URL.canParse(bridgeUrl) ? new URL(bridgeUrl) : undefined;
  if (url?.protocol !== "ws:" && url?.protocol !== "wss:") {
    throw new TypeError(`the bridge URL must start with ws:// or wss://, and ${JSON.stringify(bridgeUrl)} does not`);
  }
  url.pathname = url.pathname.replace(/\/*$/, "/agent");
  url.hash = "";
  return url.href;
}
