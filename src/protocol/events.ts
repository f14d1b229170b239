import type { Agent, Conversation } from "./app-api.js";
import type { Message } from "./message.js";
import type { Patch } from "./patch.js";

/** Names the message that an event changes, and its revision after the change. */
export type MessageRef = Pick<Message, "id" | "conversationId" | "senderId" | "revision">;

/**
 * What a hub publishes. A compact listener hears every change that is more than an append as `message.patched`;
 * any other hears the whole message again, as `message.updated` or `message.terminal`.
 */
export type RealtimeEvent =
  | { type: "message.created" | "message.updated" | "message.terminal"; data: { message: Message } }
  | { type: "message.delta"; data: { message: MessageRef; bodyAppend: string; bodyFrom: number } }
  | { type: "message.patched"; data: { message: MessageRef & { updatedAt: string }; patch: Patch } }
  /** Also follows a clear, which raises `historyGeneration`. */
  | { type: "conversation.updated"; data: { conversation: Conversation } }
  /** On an abridged channel: an event was too large, or the viewer too far behind. Fetch what has changed. */
  | { type: "conversation.changed"; data: Record<string, never> }
  | { type: "conversation.deleted"; data: { conversationId: string; agentId: string } }
  | { type: "agent.updated"; data: { agent: Agent } }
  | { type: "agent.revoked"; data: { agentId: string } }
  | { type: "operation.available"; data: { operationId: string } };

/** The channel on which an agent hears prompts. */
export const agentChannel = (agentId: string): string => `personal:instance:${agentId}`;

/** The channel on which a person hears about their agents and conversations. */
export const userChannel = (userId: string): string => `personal:user:${userId}`;

/** A channel that a client subscribes to by itself is this prefix and a conversation's id. */
export const CONVERSATION_CHANNEL_PREFIX = "conversation:";

/** The same events as on a conversation's channel, with summaries for large parts and without any that is large. */
export const ABRIDGED_CHANNEL_PREFIX = "abridged:";

/** Centrifuge close codes. A client reconnects after those below 3500. */
export const REALTIME_CLOSE = {
  shutdown: 3001,
  serverError: 3004,
  expired: 3005,
  slow: 3008,
  /** Events may have been lost: reconnect and fetch. */
  gap: 3010,
  noPong: 3012,
  badRequest: 3501,
  stale: 3502,
  revoked: 3503,
} as const;
