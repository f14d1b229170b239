// A whole conversation as one document, produced a page at a time.

import { isSteered, takenSteers } from "../../protocol/steers.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import type { ConversationRow } from "../storage/tables.js";
import { readPage } from "./history.js";
import { escaped } from "./markdown-text.js";
import { messageMarkdown } from "./message-markdown.js";
import { conversationView, messageJson } from "./views.js";

interface Format {
  extension: string;
  contentType: string;
  head(conversation: ConversationRow): string;
  message(message: StoredMessage, agentName: string): string;
  /** Whether it leaves out the two messages of a prompt that a reply has taken, since it shows the prompt there. */
  movesSteers?: boolean;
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
    message: messageMarkdown,
    movesSteers: true,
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
  const steered = new Set<string>();
  for (let after: number | undefined = 0; after !== undefined; ) {
    const start: { after: number } = { after };
    const page = await ledgers.run("read", conversation.agentId, async (agentState) => {
      // As the agent reads it: a withdrawn prompt was never sent, so neither it nor its empty reply is exported.
      const { messages, next } = await readPage(agentState, conversation.id, start, Infinity, "agent");
      for (const { id } of messages.flatMap(takenSteers)) steered.add(id);
      const shown = messages.filter(
        (message) => !(format.movesSteers && (steered.has(message.id) || isSteered(message))),
      );
      return {
        next,
        text: shown.map((message) => format.message(message, agentState.agent.name)).join(format.separator),
      };
    });
    if (page.text) yield (after > 0 ? format.separator : "") + page.text;
    after = page.next;
  }
  yield format.tail;
}
