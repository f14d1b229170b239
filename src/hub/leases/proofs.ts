import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import { type ProofPurpose, proofPayloadText, proofSigningText } from "../../protocol/signed-texts.js";
import { verifySigned } from "../access/signatures.js";
import { validate } from "../http/json-input.js";
import { sha256 } from "../ids.js";
import type { AgentRow } from "../storage/tables.js";

const proofSchema = z.object({
  signaturePurpose: z.string(),
  instanceIdentityKeyId: z.string(),
  targetInstanceId: z.string(),
  signedAt: z.string(),
  nonce: z.string().min(1),
  payloadHash: z.string(),
  signature: z.string(),
});

function payloadHashOf(purpose: ProofPurpose, body: object): string {
  const payload = Object.fromEntries(Object.entries(body).filter(([name]) => !Object.hasOwn(proofSchema.shape, name)));
  try {
    return sha256(proofPayloadText(purpose, payload));
  } catch {
    throw new Refusal("invalid_text", "the payload has no canonical form");
  }
}

/**
 * Checks the proof in the body of a request that `agent` has signed. The proof's own nonce is not spent: the request's
 * nonce covers the body, so only the key's holder can send a proof twice, as a retry does.
 */
export function verifyProof(agent: AgentRow, purpose: ProofPurpose, bodyText: string, now: number): void {
  const body = JSON.parse(bodyText);
  const proof = validate(proofSchema, body);
  const publicKey = agent.publicKey as string;
  if (proof.targetInstanceId !== agent.id) {
    const named = JSON.stringify(proof.targetInstanceId);
    throw new Refusal("forbidden", `this key belongs to agent "${agent.name}", whose id is ${agent.id}, not ${named}`);
  }
  const expected = {
    signaturePurpose: purpose,
    instanceIdentityKeyId: sha256(Buffer.from(publicKey, "base64")),
    payloadHash: payloadHashOf(purpose, body),
  };
  for (const [name, value] of Object.entries(expected)) {
    if (body[name] !== value) throw new Refusal("bad_signature", `the proof's ${name} should be ${value}`);
  }
  const text = proofSigningText({ ...proof, ...expected });
  verifySigned({ ...proof, publicKey, text, signedAt: Date.parse(proof.signedAt) }, now);
}
