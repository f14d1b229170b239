import { randomBytes } from "node:crypto";
import { type Proof, type ProofPurpose, proofPayloadText, proofSigningText } from "../../protocol/signed-texts.js";
import { type AgentKeyPair, sha256, signText } from "./key-pair.js";

/** The body of a registration or a heartbeat: its payload, and the proof that the agent's key made it. */
export function signRuntimeProof<Payload extends object>(
  keys: AgentKeyPair,
  input: { purpose: ProofPurpose; agentId: string; payload: Payload; signedAt?: string; nonce?: string },
): Payload & Proof {
  const { purpose, payload } = input;
  const claims = {
    signaturePurpose: purpose,
    instanceIdentityKeyId: sha256(keys.publicKey),
    targetInstanceId: input.agentId,
    signedAt: input.signedAt ?? new Date().toISOString(),
    nonce: input.nonce ?? randomBytes(18).toString("base64url"),
    payloadHash: sha256(proofPayloadText(purpose, payload)),
  };
  return { ...payload, ...claims, signature: signText(keys, proofSigningText(claims)).toString("base64url") };
}
