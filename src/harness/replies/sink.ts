// Where a reply's patches go.

import type { RetryPolicy } from "../../net/retry.js";
import { stringifyWith } from "../../protocol/json-text.js";
import { type BatchedPatch, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Call } from "../http/transports.js";

/**
 * Gives a patch. The first call seals it, so a sink calls it at the last moment and more text can join.
 * Later calls give the same patch: a retry must be identical.
 */
export type SealPatch = () => BatchedPatch;

export interface PatchSink {
  /** One try. Once the patch is sealed, `allParts` gives the reply's parts with it applied, as JSON text. */
  send(seal: SealPatch, allParts: () => readonly string[]): Promise<void>;
  /** For how long one patch is tried again. */
  retryPolicy(): RetryPolicy;
}

/** A patch as the body of a single `PATCH`, for a server without batches. It carries all parts if any has changed. */
export function plainPatchCall(patch: BatchedPatch, allParts: readonly string[], headers: Call["headers"]): Call {
  const { body, bodyAppend, bodyFrom, state, stopReason, key } = patch;
  return {
    method: "PATCH",
    path: RUNTIME_PATHS.message(patch.conversationId, patch.messageId),
    headers: key === undefined ? headers : { ...headers, "idempotency-key": key },
    body: stringifyWith(
      { body, body_append: bodyAppend, body_from: bodyFrom, state, stop_reason: stopReason },
      { parts: patch.parts && `[${allParts.join()}]` },
    ),
  };
}
