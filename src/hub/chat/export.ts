// A whole conversation as one document, produced a page at a time.

import type { PromptContent } from "../../protocol/message.js";
import { isoTime } from "../ids.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import type { ConversationRow } from "../storage/tables.js";
import { readPage } from "./history.js";
import { conversationView, messageJson } from "./views.js";

interface Format {
  extension: string;
  contentType: string;
  head(conversation: ConversationRow): string;
  message(message: StoredMessage, agentName: string): string;
  separator: string;
  tail: string;
}

export const EXPORT_FORMATS = {
  json: {
    extension: "json",
    contentType: "application/json",
    head: (conversation) => `{"conversation":${JSON.stringify(conversationView(conversation))},"messages":[\n`,
    message: messageJson,
    separator: ",\n",
    tail: "\n]}\n",
  },
  markdown: {
    extension: "md",
    contentType: "text/markdown; charset=utf-8",
    head: ({ title }) => `# ${escaped(title ?? "Conversation")}\n\n`,
    message: markdownOf,
    separator: "\n\n",
    tail: "\n",
  },
} satisfies Record<string, Format>;

export async function* exportText(
  ledgers: Ledgers,
  conversation: ConversationRow,
  format: Format,
): AsyncGenerator<string> {
  yield format.head(conversation);
  for (let after: number | undefined = 0; after !== undefined; ) {
    const start: { after: number } = { after };
    const page = await ledgers.run("read", conversation.agentId, async (agentState) => {
      const { messages, next } = await readPage(agentState, conversation.id, start, Infinity);
      return {
        next,
        text: messages.map((message) => format.message(message, agentState.agent.name)).join(format.separator),
      };
    });
    if (page.text) yield (after > 0 ? format.separator : "") + page.text;
    after = page.next;
  }
  yield format.tail;
}

const escaped = (line: string): string => line.replace(/[\\`*_[\]<>&#]/g, "\\$&");

function fenced(json: string): string {
  const longest = (json.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}json\n${json}\n${fence}`;
}

/** A message's text with its parts in between, in the order in which they happened. */
function markdownOf(message: StoredMessage, agentName: string): string {
  const author = message.role === "agent" ? agentName : message.senderId;
  const blocks = [`## ${escaped(author)}, ${isoTime(message.createdAt)}`];
  const body = Buffer.from(message.body);
  let from = 0;
  for (const [index, part] of message.parts.entries()) {
    let to = Math.max(from, message.partOffsets[index] ?? from);
    // After `setBody`, an offset may fall inside a character.
    while (((body[to] ?? 0) & 0xc0) === 0x80) to++;
    blocks.push(body.toString("utf8", from, to), fenced(part));
    from = to;
  }
  blocks.push(body.toString("utf8", from));

  const files = message.role === "user" ? (JSON.parse(message.content) as PromptContent).attachments : [];
  for (const { name, size } of files ?? []) blocks.push(`*Attached: ${escaped(name)} (${size} bytes)*`);
  for (const { title, options, optionId, state } of message.approvals) {
    const outcome = options.find(({ id }) => id === optionId)?.label ?? state;
    blocks.push(`*Approval: ${escaped(`${title} (${outcome})`.replace(/\s+/g, " "))}*`);
  }
  if (message.state !== "completed")
    blocks.push(`*${escaped([message.state, message.stopReason].filter(Boolean).join(": "))}*`);
  return blocks.filter(Boolean).join("\n\n");
}
