import { fieldsOf } from "../../net/request-error.js";
import { PROMPT_TYPE } from "../../protocol/message.js";
import type {
  RuntimeChatHistoryInput,
  RuntimeChatHistoryMessage,
  RuntimeChatHistoryPage,
} from "../replies/row-types.js";
import type { PromptHistoryMessage } from "./prompt.js";

const PAGE_SIZE = 200;

type ReadPage = (input: RuntimeChatHistoryInput) => Promise<RuntimeChatHistoryPage>;

/** The newest `limit` messages before a prompt. With its `offset`, only those are read. */
export async function historyBefore(
  read: ReadPage,
  prompt: { id?: string; offset?: number },
  limit = Infinity,
): Promise<PromptHistoryMessage[]> {
  if (!(limit >= 0) || Math.floor(limit) !== limit) throw new RangeError(`limit must be a whole number, not ${limit}`);
  if (limit === 0) return [];
  const messages = await (prompt.offset === undefined ? upTo(read, prompt.id) : backFrom(read, prompt.offset, limit));
  return messages.slice(-limit).map((message) => ({
    ...message,
    role: message.type === PROMPT_TYPE ? "user" : "agent",
    text: message.body || String(fieldsOf(message.content).message ?? ""),
  }));
}

async function backFrom(read: ReadPage, offset: number, limit: number): Promise<RuntimeChatHistoryMessage[]> {
  const pages: RuntimeChatHistoryMessage[][] = [];
  let before: string | undefined = String(offset);
  for (let wanted = limit; wanted > 0 && before !== undefined; ) {
    const { messages, hasMore } = await read({ before, limit: Math.min(wanted, PAGE_SIZE) });
    pages.push(messages);
    wanted -= messages.length;
    before = hasMore ? messages[0]?.offset : undefined;
  }
  return pages.reverse().flat();
}

async function upTo(read: ReadPage, promptId?: string): Promise<RuntimeChatHistoryMessage[]> {
  const messages: RuntimeChatHistoryMessage[] = [];
  let cursor: string | undefined;
  do {
    const page = await read({ cursor });
    for (const message of page.messages) {
      if (message.id === promptId) return messages;
      messages.push(message);
    }
    cursor = page.hasMore ? page.nextCursor : undefined;
  } while (cursor !== undefined);
  return messages;
}
