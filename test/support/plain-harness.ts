// An agent written from the protocol page alone: it shares no code with the SDK, and uses no addition.

import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import canonicalize from "canonicalize";

const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const DOMAINS = {
  "runtime.register": "beeos.runtime.registration.v1",
  "runtime.heartbeat": "beeos.runtime.heartbeat.v1",
};

export const ALL_METHODS = ["session/prompt", "session/cancel", "session/clear", "session/approval"];

export function plainKeys() {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  return {
    publicKey: Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url"),
    sign: (text) => sign(null, Buffer.from(text), privateKey),
  };
}

export function signedHeaders(keys, method, path, body = "", { timestamp, nonce = randomUUID() } = {}) {
  const time = timestamp ?? Math.floor(Date.now() / 1000);
  const text = `${method}|${decodeURIComponent(path)}||${sha256(body)}|${time}|${nonce}`;
  return {
    "x-agent-public-key": Buffer.from(keys.publicKey).toString("base64"),
    "x-agent-timestamp": String(time),
    "x-agent-nonce": nonce,
    "x-agent-signature": keys.sign(text).toString("base64"),
  };
}

export function signedPost(hub, keys, path, payload, options) {
  const body = JSON.stringify(payload);
  return hub.call("POST", path, { token: null, body, headers: signedHeaders(keys, "POST", path, body, options) });
}

export function withProof(keys, agentId, purpose, payload) {
  const proof = {
    signaturePurpose: purpose,
    instanceIdentityKeyId: sha256(keys.publicKey),
    targetInstanceId: agentId,
    signedAt: new Date().toISOString(),
    nonce: randomUUID(),
    payloadHash: sha256(`${DOMAINS[purpose]}\n${canonicalize(payload)}`),
  };
  const text = ["beeos-cloud-runtime-identity-v1", ...Object.values(proof)].join("\n");
  return { ...payload, ...proof, signature: keys.sign(text).toString("base64url") };
}

export function registrationPayload(changes = {}) {
  return {
    registrationId: `reg:${randomUUID()}/1`,
    handlerIdentity: `handler-${randomUUID()}`,
    contractRevision: "2026-07-14.3",
    runtimeRpcProtocolVersion: 1,
    runtimeMethods: ALL_METHODS,
    capabilities: [],
    manifestDigest: "0".repeat(64),
    journalStoreId: "journal",
    journalGeneration: "1",
    ...changes,
  };
}

export const REGISTRATIONS = "/api/v1/runtime/registrations";

/** Takes the agent's lease, and gives the calls that its holder can make. */
export async function register(hub, { keys, agentId }, changes) {
  const payload = registrationPayload(changes);
  const lease = (await signedPost(hub, keys, REGISTRATIONS, withProof(keys, agentId, "runtime.register", payload)))
    .body;
  return holderOf(hub, { keys, agentId, payload, lease });
}

/** The calls that the holder of a lease can make. `payload` is that of its registration. */
export function holderOf(hub, { keys, agentId, payload, lease }) {
  const call = (method, path, body, key) =>
    hub.call(method, `/api/v1/runtime${path}`, {
      token: lease.runtimeLeaseCredential,
      body,
      headers: key === undefined ? {} : { "idempotency-key": key },
    });
  const pathOf = ({ conversationId, replyId }) =>
    `/conversations/${conversationId}/messages/${encodeURIComponent(replyId)}`;
  const deliveries = (action, body) => call("POST", `/deliveries/${action}`, { schemaVersion: 1, ...body });
  return {
    keys,
    agentId,
    payload,
    lease,
    call,
    pathOf,
    deliveries,
    heartbeat() {
      const { leaseId, runtimeEpoch } = lease;
      const beat = { leaseId, handlerIdentity: payload.handlerIdentity, runtimeEpoch };
      const path = `${REGISTRATIONS}/${encodeURIComponent(payload.registrationId)}/heartbeat`;
      return signedPost(hub, keys, path, withProof(keys, agentId, "runtime.heartbeat", beat));
    },
    read: async (blockMs = 0) => (await deliveries("read", { maxCount: 100, blockMs })).body.deliveries,
    ack: (...read) => deliveries("ack", { deliveryIds: read.map(({ deliveryId }) => deliveryId) }),
    row: (reply) => call("GET", pathOf(reply)),
    patch: (reply, body, key) => call("PATCH", pathOf(reply), body, key),
  };
}

/** An enrolled agent that has not registered. */
export async function enrolled(hub) {
  const keys = plainKeys();
  return { keys, agentId: await hub.addAgent(keys) };
}

/** An enrolled agent that holds its lease. */
export const plainAgent = async (hub, changes) => register(hub, await enrolled(hub), changes);

/** Sends a prompt in a new conversation. The result names its reply for `row` and `patch`. */
export async function prompted(hub, agentId, text = "hello", token = undefined) {
  const conversationId = await hub.newConversation(agentId, token);
  return { conversationId, ...(await hub.send(conversationId, text, token)) };
}

/** Like `prompted`, and the agent has read the prompt. */
export async function started(hub, agent, text, token) {
  const reply = await prompted(hub, agent.agentId, text, token);
  const [delivery] = await agent.read();
  return { ...reply, delivery };
}

/** An answer's status and error code, to compare in one step. */
export const refusalOf = ({ status, body }) => `${status} ${body?.error?.code}`;
