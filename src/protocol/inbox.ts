// What a conversation asks of its person, and how it is found again.

/** `waiting` is for an approval or a question. `failed` and `unread` become `idle` once the conversation is read. */
export const ATTENTIONS = ["waiting", "working", "failed", "unread", "idle"] as const;

/** What a conversation asks of the person whose it is. */
export type Attention = (typeof ATTENTIONS)[number];

/** An inbox starts with the conversations of these kinds, in this order. */
export const URGENT: readonly Attention[] = ["waiting", "failed"];

const NEWS: Partial<Record<Attention, string>> = {
  waiting: "needs your answer",
  failed: "could not finish",
  unread: "has finished",
};

/** The words with which the hub would push a conversation's news, or nothing if it has none that is unseen. */
export function notificationOf(
  conversation: { id: string; title?: string; attention?: Attention; lastLine?: string; unseen?: true },
  agentName: string,
): { title: string; body: string; conversationId: string } | undefined {
  const { id, title, attention = "idle", lastLine, unseen } = conversation;
  const news = unseen && NEWS[attention];
  if (!news) return undefined;
  return { title: `${agentName} ${news}`, body: [title, lastLine].filter(Boolean).join("\n"), conversationId: id };
}

/** A title or a message that holds every word of a query. */
export interface SearchResult {
  conversationId: string;
  agentId: string;
  title?: string;
  /** Missing if the match is in the title. */
  messageId?: string;
  offset?: number;
  createdAt: string;
  /** Plain text around the first match. */
  snippet: string;
  /** Where the words stand in `snippet`, as JavaScript counts. */
  matches: { start: number; end: number }[];
}

/** Results, the newest first. A page can be short, or empty, and still have a `nextCursor`. */
export interface SearchPage {
  results: SearchResult[];
  nextCursor?: string;
  /** Set while older messages are still being indexed, so that some may be missing. */
  indexing?: true;
}
