import { titleFrom } from "../chat/titles.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { TextReader } from "../storage/long-text.js";
import type { Session } from "../storage/store.js";

const LINE_LENGTH = 160;
const TAIL_BYTES = 2048;

export const shortLine = (text: string): string | null => titleFrom(text, LINE_LENGTH);

/** The last line of a message that says something, without the Markdown marks that open it. */
export async function lastLineOf(session: Session, { body }: StoredMessage): Promise<string | null> {
  const reader = new TextReader(session);
  const tail = await reader.string(await reader.lastBytes(body, TAIL_BYTES));
  const line = tail.split("\n").findLast((text) => /[\p{L}\p{N}\p{ExtPict}]/u.test(text) && !text.startsWith("```"));
  return line === undefined ? null : shortLine(line.replace(/^\s*(?:#+|[-*+>])\s+/, "").replace(/\*\*|`/g, ""));
}
