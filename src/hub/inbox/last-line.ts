import { isWithdrawn } from "../../protocol/message.js";
import { outlineOf } from "../chat/history.js";
import { titleFrom } from "../chat/titles.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { TextReader } from "../storage/long-text.js";
import type { Session } from "../storage/store.js";
import type { ConversationRow } from "../storage/tables.js";

const LINE_LENGTH = 160;
const TAIL_BYTES = 2048;
/** How many of a conversation's newest messages are asked for a line. */
const LOOK_BACK = 10;

export const shortLine = (text: string): string | null => titleFrom(text, LINE_LENGTH);

/** The last line of a message that says something, without its commonest Markdown marks. */
async function lastLineOf(session: Session, { body }: StoredMessage): Promise<string | null> {
  const reader = new TextReader(session);
  const tail = await reader.string(await reader.lastBytes(body, TAIL_BYTES));
  const line = tail.split("\n").findLast((text) => /[\p{L}\p{N}\p{ExtPict}]/u.test(text) && !text.startsWith("```"));
  const unmarked = line?.replace(/^\s*(?:#+|[-*+>])\s+/, "").replace(/\*\*|`/g, "");
  return unmarked === undefined ? null : shortLine(unmarked.replace(/!?\[([^[\]]+)\]\([^()\s]+\)/g, "$1"));
}

/** The line of the newest of these messages that has ended and says something. */
export async function lineAmong(session: Session, messages: StoredMessage[]): Promise<string | null> {
  for (const message of messages.toReversed()) {
    const line = message.state === "streaming" || isWithdrawn(message) ? null : await lastLineOf(session, message);
    if (line !== null) return line;
  }
  return null;
}

/** The same among the messages that a conversation has stored. */
export async function storedLine(state: AgentState, conversation: ConversationRow): Promise<string | null> {
  for (const row of await outlineOf(state, conversation, { before: undefined }, LOOK_BACK)) {
    const message = await state.message(conversation.id, row.id);
    const line = message && (await lineAmong(state.session, [message]));
    if (line) return line;
  }
  return null;
}
