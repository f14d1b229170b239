import type { Topic } from "../bus/bus.js";
import type { LongText } from "../storage/long-text.js";

/** A realtime event, encoded once, with what is needed to choose its listeners. */
export interface ChatEvent {
  /**
   * `message` stands by itself for every listener. A plain listener hears a `patch` as the whole message, and is
   * spared `activity`, which only reorders a list.
   */
  kind: "message" | "patch" | "conversation" | "activity" | "operation";
  /** Whether people hear it, the agent, or both. */
  to: "people" | "agent" | "both";
  conversationId: string;
  ownerId: string;
  messageId?: string;
  revision?: number;
  /** The agent's version after the commit. */
  version: number;
  json: LongText;
  /** What a share link gets instead, if `json` has annotations. */
  sharedJson?: LongText;
}

/** The events of one commit. */
export const chatEvents = (agentId: string): Topic<ChatEvent[]> => ({ name: `chat:${agentId}` });

/** The agent may have something to read, or its lease may have ended. */
export const deliveriesChanged = (agentId: string): Topic<null> => ({ name: `deliveries:${agentId}` });
