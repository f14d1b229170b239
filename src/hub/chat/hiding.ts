// What the one commit of a clear or a delete does to the stored rows. The eraser does the rest.

import type { AgentState } from "../ledger/agent-state.js";
import { beginErasure } from "../records/erasures.js";
import { query } from "../storage/query.js";
import type { ConversationRow } from "../storage/tables.js";
import { IS_STREAMING } from "./messages.js";

const deleteStreaming = (alsoCleared: boolean) =>
  query((db, p: { agentId: string; conversationId: string }) =>
    db
      .deleteFrom("messages")
      .where(IS_STREAMING)
      .where("agentId", "=", p.agentId)
      .where("conversationId", "=", p.conversationId)
      .$if(!alsoCleared, (remove) => remove.where("clearId", "is", null)),
  );
const deleteAllStreaming = deleteStreaming(true);
const deleteUnclearedStreaming = deleteStreaming(false);

/**
 * Makes all that a conversation holds unreadable, and answers its next history generation.
 * Streaming replies go at once, since leases and Stops look for them.
 */
export function hideContent(
  state: AgentState,
  conversation: ConversationRow,
  { id, deletes }: { id: string; deletes: boolean },
): number {
  const { id: conversationId, agentId, latestOffset: boundaryOffset } = conversation;
  // An agent ignores a generation that it has heard of, and after a restore it may have heard of the next few.
  const historyGeneration = Math.max(conversation.historyGeneration + 1, state.core.progress.restoredAt);
  state.messages.purge(conversationId);
  state.write(
    beginErasure({ conversationId, agentId, id, deletes: Number(deletes), historyGeneration, boundaryOffset }),
    (deletes ? deleteAllStreaming : deleteUnclearedStreaming)({ agentId, conversationId }),
  );
  return historyGeneration;
}
