// BeeOS's protocol names a session's conversation by the id of an operation. These functions write and read that id.

import { Refusal } from "../../protocol/errors.js";

/** The id of a conversation's `session/new`. With a `historyGeneration`, a sync under it cannot undo a later clear. */
export const sessionOperationId = (conversationId: string, historyGeneration?: number): string =>
  `new_${conversationId}${historyGeneration === undefined ? "" : `.${historyGeneration}`}`;

export function readSessionOperationId(operationId: string): { conversationId: string; historyGeneration?: number } {
  const [, conversationId, generation] = /^new_(\w+)(?:\.(\d+))?$/.exec(operationId) ?? [];
  if (conversationId) return { conversationId, historyGeneration: generation ? Number(generation) : undefined };
  throw new Refusal("not_found", `${JSON.stringify(operationId)} is not a session/new operation`);
}
