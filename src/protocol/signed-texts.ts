// The texts that an agent's key signs. Signer and verifier both build them here.

import canonicalize from "canonicalize";

/** The headers of a signed request. */
export const SIGNATURE_HEADERS = {
  publicKey: "X-Agent-Public-Key",
  timestamp: "X-Agent-Timestamp",
  nonce: "X-Agent-Nonce",
  signature: "X-Agent-Signature",
} as const;

/** What a signed request's signature covers. `path` is as sent: percent-encoded, perhaps with a query. */
export function requestSigningText(request: {
  method: string;
  path: string;
  bodyHash: string;
  timestamp: number | string;
  nonce: string;
}): string {
  const path = decodeURIComponent(request.path.replace(/\?.*/s, ""));
  return [request.method.toUpperCase(), path, "", request.bodyHash, request.timestamp, request.nonce].join("|");
}

const PROOF_DOMAINS = {
  "runtime.register": "beeos.runtime.registration.v1",
  "runtime.heartbeat": "beeos.runtime.heartbeat.v1",
} as const;

/** What a proof is for. */
export type ProofPurpose = keyof typeof PROOF_DOMAINS;

/** The fields that a registration or a heartbeat adds to its payload. */
export interface Proof {
  signaturePurpose: ProofPurpose;
  instanceIdentityKeyId: string;
  targetInstanceId: string;
  signedAt: string;
  nonce: string;
  payloadHash: string;
  signature: string;
}

/** The text whose SHA-256 is a proof's `payloadHash`. */
export function proofPayloadText(purpose: ProofPurpose, payload: object): string {
  return `${PROOF_DOMAINS[purpose]}\n${canonicalize(payload)}`;
}

/** What a proof's signature covers. */
export function proofSigningText(proof: Omit<Proof, "signature">): string {
  return [
    "beeos-cloud-runtime-identity-v1",
    proof.signaturePurpose,
    proof.instanceIdentityKeyId,
    proof.targetInstanceId,
    proof.signedAt,
    proof.nonce,
    proof.payloadHash,
  ].join("\n");
}
