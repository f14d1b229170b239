// A conversation that begins with a history from elsewhere. It is filled a page at a time, so that no commit is long,
// and takes no prompt until it is whole. Its row says how far the copy has come, so asking again goes on from there.

import { Refusal } from "../../protocol/errors.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { ConversationRow } from "../storage/tables.js";
import { changeConversation } from "./conversations.js";

export function requireWhole({ uncopied }: ConversationRow): void {
  if (uncopied === null) return;
  const advice = "wait for it or, if it is a session that was cut off, continue that again";
  throw new Refusal("conversation_busy", `this conversation's history is still being copied; ${advice}`);
}

/** Ends a page. Without a `rest`, the conversation is whole. */
export function endPage(state: AgentState, conversation: ConversationRow, rest?: object): ConversationRow {
  state.milestones.rewritten.add(conversation.id);
  return changeConversation(state, conversation, { uncopied: rest ? JSON.stringify(rest) : null }, "activity");
}
