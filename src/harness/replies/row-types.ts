// Stored messages, as the SDK hands them on.

/** A message in camelCase. Fields that the SDK does not know are kept. */
export interface RuntimeChatMessage {
  id: string;
  conversationId: string;
  type: string;
  /** A prompt's is `{message: "<text>"}`. */
  content: unknown;
  senderId?: string;
  replyTo?: string;
  createdAt?: string;
  [field: string]: unknown;
}

/** A stored message. Its counters are decimal strings. */
export interface RuntimeChatHistoryMessage extends RuntimeChatMessage {
  offset: string;
  historyGeneration: string;
  state: string;
  body: string;
  parts?: unknown[];
  stopReason?: string;
}

/** Which page of history to read. */
export interface RuntimeChatHistoryInput {
  /** The `nextCursor` of the previous page. */
  cursor?: string;
  limit?: number;
  /** On a Waggle hub: reads the newest messages before this `offset`, and `nextCursor` leads to older ones. */
  before?: string;
}

/** One page of history, oldest first. */
export interface RuntimeChatHistoryPage {
  messages: RuntimeChatHistoryMessage[];
  hasMore: boolean;
  nextCursor?: string;
  latestOffset: string;
  historyGeneration: string;
  /** Messages up to this offset have been cleared. */
  historyBoundaryOffset: string;
}

/** A message's row at one instant. */
export interface RuntimeChatRetainedSnapshot {
  /** The row's JSON as it was received, with every digit of its parts. */
  rawText: string;
  messageId: string;
  conversationId: string;
  type: string;
  sender: string;
  createdAt: string;
  body: string;
  state: string;
  updatedAt?: string;
  replyTo?: string;
  stopReason?: string;
}
