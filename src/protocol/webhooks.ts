// What a hub posts to its operator's URL. It holds ids, and nothing of what was said.

import type { FinalState } from "./message.js";

/** Names a reply. */
interface ReplyIds {
  agentId: string;
  conversationId: string;
  /** Whose conversation it is. */
  userId: string;
  messageId: string;
  /** The prompt that it answers, if there is one. */
  replyTo?: string;
}

/** The body of a webhook. `timestamp` says when it happened, however late it arrives. */
export type WebhookEvent = { timestamp: string } & (
  | { type: "reply.ended"; data: ReplyIds & { state: FinalState; stopReason?: string } }
  | { type: "approval.requested"; data: ReplyIds & { approvalId: string } }
);
