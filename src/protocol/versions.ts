// An edit supersedes a prompt and all that follows it. What it supersedes is an earlier version.

import type { Agent, Conversation } from "./app-api.js";
import { CAPABILITIES } from "./runtime-api.js";

/** The stop reason of a reply that was still waiting or streaming when an edit superseded it. */
export const SUPERSEDED = "superseded";

/** One way in which a conversation has gone on from a point. */
export interface Version {
  /** The prompt with which it begins. */
  promptId: string;
  createdAt: string;
}

/** Whether the prompts of a conversation can be edited, and its replies regenerated. */
export const canEdit = (agent: Pick<Agent, "capabilities">, { sessionId }: Pick<Conversation, "sessionId">): boolean =>
  agent.capabilities.includes(sessionId === undefined ? CAPABILITIES.edits : CAPABILITIES.editsSessions);
