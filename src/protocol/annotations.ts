import type { JsonObject } from "./app-data.js";

/** What a reply's usage can count. */
export const TOKEN_COUNTS = [
  "inputTokens",
  "outputTokens",
  "totalTokens",
  "reasoningTokens",
  "cachedInputTokens",
] as const;

/** The tokens that one reply has used. */
export type ReplyUsage = { [Count in (typeof TOKEN_COUNTS)[number]]?: number };

/** What is kept beside a message's text. A share link sees neither, and a conversation's export has neither. */
export interface Annotations {
  /** What the sender of a prompt, or the writer of a reply, has stored with it. */
  metadata?: JsonObject;
  /** What the writer of a reply has reported. */
  usage?: ReplyUsage;
}
