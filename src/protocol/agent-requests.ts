// What a hub can ask of an agent. A request is a delivery, and the agent puts its answer to `RUNTIME_PATHS.answer`.

import type { ConversationBase, FileDiff, SentChanges, Unchanged } from "./changes.js";
import type { HostRequests, Workspace } from "./workspaces.js";

/** A session that an agent keeps by itself, such as one that began in a terminal. */
export interface AgentSession {
  id: string;
  title?: string;
  /** RFC 3339. */
  updatedAt?: string;
  /** Set by the hub, if a conversation already goes on with it. */
  conversationId?: string;
}

/** An agent's own sessions, the newest first. */
export interface AgentSessionPage {
  sessions: AgentSession[];
  nextCursor?: string;
}

/** One message of a session's history. Each part is JSON text, and `partOffsets` places it in `body`, in bytes. */
export interface SessionMessage {
  role: "user" | "agent";
  body: string;
  parts: string[];
  partOffsets: number[];
}

/** The input and the result of each request. An agent names those that it answers among its `capabilities`. */
export interface AgentRequests extends HostRequests {
  "sessions/list": { input: { cursor?: string }; result: AgentSessionPage };
  "sessions/history": {
    /** `from` counts the messages to leave out. */
    input: { sessionId: string; from: number };
    result: { messages: SessionMessage[]; hasMore: boolean };
  };
  "sessions/fork": { input: { sessionId: string }; result: { sessionId: string } };
  "changes/list": { input: ConversationBase & { known?: string }; result: SentChanges | Unchanged };
  /** `from` counts the bytes to leave out. */
  "changes/diff": { input: ConversationBase & { path: string; oldPath?: string; from: number }; result: FileDiff };
  "folder/paths": { input: { conversationId?: string; typed: string }; result: { paths: string[] } };
}

export type AgentRequestName = keyof AgentRequests;

/** The params of an `agent/request`. */
export interface AgentRequest {
  requestId: string;
  name: AgentRequestName;
  input: unknown;
  /** For a host: the workspace that the request is about. */
  workspace?: Workspace;
  /** How long the hub waits for the answer. */
  timeoutMs: number;
  /** The most that the answer's JSON may hold. */
  maxBytes: number;
}

/** The result, or a sentence for the person who asked. */
export type AgentAnswer = { result: unknown } | { error: string };
