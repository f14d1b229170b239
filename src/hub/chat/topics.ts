import type { Topic } from "../bus/bus.js";

/** A conversation has been deleted, and with it its canvas. */
export const CONVERSATION_DELETED: Topic<{ agentId: string; conversationId: string }> = { name: "deletions" };
