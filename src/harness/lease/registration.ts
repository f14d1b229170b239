// The requests that begin, renew and end a lease.

import { randomUUID } from "node:crypto";
import { fieldsOf } from "../../net/request-error.js";
import { CONTRACT_REVISION, FEATURES, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { ProofPurpose } from "../../protocol/signed-texts.js";
import type { Endpoint } from "../http/endpoint.js";
import { HarnessProtocolError, incomplete, requireStrings } from "../http/errors.js";
import { type AgentKeyPair, sha256 } from "../identity/key-pair.js";
import { signRuntimeProof } from "../identity/proof.js";
import { sendSigned } from "../identity/signed-request.js";
import { bearer, type RuntimeChatLease } from "./authority.js";

const RELEASE_TIMEOUT_MS = 2000;

/** What a process that confirms each prompt before it starts can add to its registration. */
export interface LeaseTerms {
  /** For how long the hub keeps the lease and its replies while it hears no heartbeat. */
  awaySeconds?: number;
  /** How many prompts the process runs at once, so that the hub can choose among replicas. */
  concurrency?: number;
}

export interface Registrant {
  endpoint: Endpoint;
  keys: AgentKeyPair;
  agentId: string;
  /** Names this holder across its leases. */
  handlerIdentity: string;
  methods: readonly string[];
  capabilities: readonly string[];
  terms: LeaseTerms;
  signal: AbortSignal;
}

export interface Registration {
  id: string;
  lease: RuntimeChatLease;
  heartbeatIntervalMs: number;
}

export async function enroll(endpoint: Endpoint, keys: AgentKeyPair, token: string): Promise<string> {
  const answer = await sendSigned(endpoint, keys, { method: "POST", path: RUNTIME_PATHS.enroll, body: { token } });
  return requireStrings("the enrolment", answer, ["agentId"]).agentId;
}

async function sendProof(
  { endpoint, keys, agentId, signal }: Registrant,
  { path, isRepeatable, ...proved }: { purpose: ProofPurpose; payload: object; path: string; isRepeatable?: boolean },
): Promise<Record<string, unknown>> {
  const body = signRuntimeProof(keys, { ...proved, agentId });
  const answer = fieldsOf(await sendSigned(endpoint, keys, { method: "POST", path, body, signal, isRepeatable }));
  if (answer.status !== "fenced") return answer;
  const message = `another process has registered as agent ${agentId}, so this one has stopped; to run several at once, give each of them replicas: true`;
  throw new HarnessProtocolError(message, { code: "lease_fenced" });
}

/** Begins a lease. Where the hub has announced `resume`, a second one cannot push out another process. */
export async function register(registrant: Registrant): Promise<Registration> {
  const { endpoint, handlerIdentity, methods, capabilities, terms } = registrant;
  const id = randomUUID();
  const payload = {
    registrationId: id,
    handlerIdentity,
    contractRevision: CONTRACT_REVISION,
    runtimeRpcProtocolVersion: 1,
    runtimeMethods: methods,
    capabilities,
    manifestDigest: sha256(JSON.stringify({ methods, capabilities })),
    journalStoreId: handlerIdentity,
    journalGeneration: "1",
    ...terms,
    ...(endpoint.features.has(FEATURES.resume) && { resume: true }),
  };
  const answer = await sendProof(registrant, {
    purpose: "runtime.register",
    path: RUNTIME_PATHS.registrations,
    payload,
  });
  const { instanceId, leaseId, runtimeEpoch } = requireStrings("the lease", answer, [
    "instanceId",
    "leaseId",
    "runtimeEpoch",
  ]);
  const heartbeatIntervalMs = Number(answer.heartbeatIntervalMs);
  if (!(heartbeatIntervalMs > 0)) throw incomplete("the lease", "heartbeatIntervalMs");
  const lease = { instanceId, leaseId, runtimeEpoch, handlerIdentity, ...renewalIn(answer), held: true };
  return { id, lease, heartbeatIntervalMs };
}

/** The renewed registration, or `undefined` if its lease has expired. */
export async function renew(registrant: Registrant, registration: Registration): Promise<Registration | undefined> {
  const { leaseId, handlerIdentity, runtimeEpoch } = registration.lease;
  const answer = await sendProof(registrant, {
    purpose: "runtime.heartbeat",
    path: RUNTIME_PATHS.heartbeat(registration.id),
    payload: { leaseId, handlerIdentity, runtimeEpoch },
    isRepeatable: true,
  });
  if (answer.status === "expired") return undefined;
  return { ...registration, lease: { ...registration.lease, ...renewalIn(answer) } };
}

function renewalIn(answer: unknown): Pick<RuntimeChatLease, "runtimeLeaseCredential" | "leaseExpiresAt"> {
  const fields = requireStrings("the lease", answer, ["runtimeLeaseCredential", "leaseExpiresAt"]);
  return { runtimeLeaseCredential: fields.runtimeLeaseCredential, leaseExpiresAt: fields.leaseExpiresAt };
}

/** Ends a lease at once, where the hub can. If that fails, the lease runs out by itself. */
export async function release(endpoint: Endpoint, lease: RuntimeChatLease): Promise<void> {
  if (!endpoint.features.has(FEATURES.release)) return;
  const signal = AbortSignal.timeout(RELEASE_TIMEOUT_MS);
  const call = { method: "POST", path: RUNTIME_PATHS.release, headers: bearer(lease), body: "{}", signal };
  await endpoint.bytes(call).catch(() => {});
}
