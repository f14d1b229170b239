import { fieldsOf } from "../../net/request-error.js";
import { interleave } from "../../protocol/blocks.js";
import { type Attachment, PROMPT_TYPE, type PromptContent, type Steer } from "../../protocol/message.js";
import { isSteered } from "../../protocol/steers.js";
import type {
  RuntimeChatHistoryInput,
  RuntimeChatHistoryMessage,
  RuntimeChatHistoryPage,
} from "../replies/row-types.js";
import type { PromptAttachment, PromptHistoryMessage, StoredReply } from "./prompt.js";

const PAGE_SIZE = 200;

type ReadPage = (input: RuntimeChatHistoryInput) => Promise<RuntimeChatHistoryPage>;

/** What a message's row holds. */
export function storedIn(row: Record<string, unknown>): StoredReply {
  const { body = "", parts = [], part_offsets: partOffsets = [], approvals = [], steers, metadata, usage } = row;
  return { body, parts, partOffsets, approvals, steers, metadata, usage } as StoredReply;
}

/** The newest `limit` messages before a prompt. With its `offset`, only those are read. */
export async function historyBefore(
  read: ReadPage,
  readable: (attachment: Attachment) => PromptAttachment,
  prompt: { id?: string; offset?: number },
  limit = Infinity,
): Promise<PromptHistoryMessage[]> {
  if (!(limit >= 0) || Math.floor(limit) !== limit) throw new RangeError(`limit must be a whole number, not ${limit}`);
  if (limit === 0) return [];
  const messages = await (prompt.offset === undefined ? upTo(read, prompt.id) : backFrom(read, prompt.offset, limit));
  const rows = new Map(messages.map((message) => [message.id, message]));
  return inOrderOfEvents(messages)
    .slice(-limit)
    .map((message) => ({
      ...message,
      role: message.type === PROMPT_TYPE ? "user" : "agent",
      text: message.body || String(fieldsOf(message.content).message ?? ""),
      attachments: filesOf(message).map(readable),
      stored: storedIn(rows.get(message.id) ?? message),
    }));
}

function filesOf({ type, content }: RuntimeChatHistoryMessage): Attachment[] {
  const { attachments }: Partial<PromptContent> = fieldsOf(content);
  return type === PROMPT_TYPE && Array.isArray(attachments) ? attachments : [];
}

/** Moves each prompt that a reply has taken from its own place into that reply. */
function inOrderOfEvents(messages: RuntimeChatHistoryMessage[]): RuntimeChatHistoryMessage[] {
  const moved = new Set(messages.filter(isSteered).flatMap(({ id, replyTo }) => [id, replyTo]));
  return messages.filter(({ id }) => !moved.has(id)).flatMap(cutAtSteers);
}

function cutAtSteers(reply: RuntimeChatHistoryMessage): RuntimeChatHistoryMessage[] {
  const { parts = [], steers = [] } = reply as { parts?: unknown[]; steers?: Steer[] };
  if (steers.length === 0) return [reply];
  const layout = { parts: [], partOffsets: [], approvals: [], steers };
  const { pieces, rest } = interleave(layout, reply.body, { byte: 0, part: 0, approval: 0, steer: 0 });
  const { conversationId, offset, historyGeneration } = reply;
  const cut: RuntimeChatHistoryMessage[] = [];
  let body = "";
  let partCount = 0;
  for (const piece of pieces) {
    if (piece.type === "text") body = piece.text;
    if (piece.type !== "steer") continue;
    const { id, senderId, text, attachments } = piece.steer;
    const prompt = {
      id,
      senderId,
      type: PROMPT_TYPE,
      state: "completed",
      body: text,
      content: { message: text, attachments },
    };
    cut.push(
      { ...reply, body, parts: parts.slice(partCount, piece.steer.partCount) },
      { ...prompt, conversationId, offset, historyGeneration },
    );
    body = "";
    partCount = piece.steer.partCount;
  }
  return [...cut, { ...reply, body: rest, parts: parts.slice(partCount) }];
}

async function backFrom(read: ReadPage, offset: number, limit: number): Promise<RuntimeChatHistoryMessage[]> {
  const pages: RuntimeChatHistoryMessage[][] = [];
  let before: string | undefined = String(offset);
  for (let wanted = limit; wanted > 0 && before !== undefined; ) {
    const { messages, hasMore } = await read({ before, limit: Math.min(wanted, PAGE_SIZE) });
    pages.push(messages);
    wanted -= messages.length;
    // Steers move and split messages, so what seems enough is counted again.
    if (wanted <= 0) wanted = limit - inOrderOfEvents(pages.flat()).length;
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
