import { fieldsOf } from "../../net/request-error.js";
import { hasCode } from "../http/errors.js";
import type { RuntimeChatRetainedSnapshot } from "../replies/row-types.js";
import type { RuntimeChatPreparedClearProof } from "./ports.js";

const PROOF_FIELDS = ["clearIntentId", "activeRunRegistrationId", "historyGeneration", "runtimeEpoch"];

/** Thrown by the HTTP port for a patch to a reply whose conversation is being cleared. */
export class RuntimeChatPreparedClearError extends Error {
  override readonly name = "RuntimeChatPreparedClearError";

  constructor(readonly proof: RuntimeChatPreparedClearProof) {
    super("the reply's conversation is being cleared");
  }
}

function asProof(value: unknown): RuntimeChatPreparedClearProof | undefined {
  const fields = fieldsOf(value);
  const isExact =
    Object.keys(fields).length === PROOF_FIELDS.length &&
    PROOF_FIELDS.every((name) => typeof fields[name] === "string");
  return isExact ? (fields as RuntimeChatPreparedClearProof) : undefined;
}

/** The error of a refused patch: only the exact answer of a clear becomes a `RuntimeChatPreparedClearError`. */
export function patchError(error: unknown): unknown {
  if (!hasCode(error, "history_clear_in_progress") || error.status !== 409) return error;
  const proof = asProof(error.metadata);
  return proof ? new RuntimeChatPreparedClearError(proof) : error;
}

/** The proof that a Waggle hub puts on a row that it has cleared. */
export function clearProofIn({
  body,
  rawText,
}: RuntimeChatRetainedSnapshot): RuntimeChatPreparedClearProof | undefined {
  return body === "" && rawText.includes('"clear_proof"') ? asProof(JSON.parse(rawText).clear_proof) : undefined;
}
