// What the chat client and replies need of a transport.

import type { ClearProof } from "../../protocol/runtime-api.js";
import type { RuntimeChatLease } from "../lease/authority.js";
import type {
  RuntimeChatHistoryInput,
  RuntimeChatHistoryPage,
  RuntimeChatRetainedSnapshot,
} from "../replies/row-types.js";

/** A message that an agent posts. */
export interface RuntimeChatSendInput {
  conversationId: string;
  type: string;
  content: unknown;
  /** Default: a UUID. Sending one id twice stores one message. */
  id?: string;
  /** The id of the message that it answers. */
  replyTo?: string;
}

/** Identifies the clear that stopped a reply. */
export type RuntimeChatPreparedClearProof = ClearProof;

/** Records the agent's own session for the conversation of a `session/new` operation. */
export interface RuntimeNativeConversationSyncRequest {
  schemaVersion: 1;
  operationId: string;
  runtimeSessionId: string;
  runtimeSessionKey?: string;
  title?: string;
}

/** A conversation as it is on the wire. */
export interface RuntimeNativeConversationSyncResponse {
  id: string;
  participants: string[];
  state: "open" | "closed";
  metadata_version: number | string;
  history_generation: number | string;
  created_at: string;
  title?: string;
  metadata?: Record<string, unknown>;
  owner_identity_id?: string;
  last_activity_at?: string;
}

/** One change to a streaming message. */
export interface RuntimeChatPatchInput {
  conversationId: string;
  messageId: string;
  body?: string;
  bodyAppend?: string;
  /** The body's size in UTF-8 before `bodyAppend`. */
  bodyFrom?: number;
  /** The whole array. */
  parts?: readonly unknown[];
  /** The indices, ascending, at which `parts` differs from what is stored. A port may send only those. */
  changedParts?: readonly number[];
  state?: string;
  stopReason?: string;
  /** Makes the change safe to repeat. */
  operationKey?: string;
}

/** An addition: a caller that repeats a call by itself says so, and a port then tries it once. */
export interface RuntimeChatCallOptions {
  retry?: boolean;
}

/** The HTTP calls of chat. `createRuntimeChatHttpPort` implements them; implement them to change the transport. */
export interface RuntimeChatHttpPort {
  /** Reads one message. `bindExistingRuntimeChatReply` needs it. */
  getMessage?(
    lease: RuntimeChatLease,
    input: { conversationId: string; messageId: string },
    options?: RuntimeChatCallOptions,
  ): Promise<RuntimeChatRetainedSnapshot>;
  /** Requests a realtime token, with its URL and channels. */
  personalToken(
    lease: RuntimeChatLease,
  ): Promise<{ token: string; realtimeUrl: string; channels: string[]; principalId?: string; expiresAt?: number }>;
  /** Reads one page of a conversation. */
  getHistory(
    lease: RuntimeChatLease,
    input: { conversationId: string } & RuntimeChatHistoryInput,
  ): Promise<RuntimeChatHistoryPage>;
  /** Creates or updates the conversation of an operation. */
  syncConversation(
    lease: RuntimeChatLease,
    input: RuntimeNativeConversationSyncRequest,
  ): Promise<RuntimeNativeConversationSyncResponse>;
  /** Posts a message. The outcome is `created` or `duplicate`. */
  sendMessage(
    lease: RuntimeChatLease,
    input: RuntimeChatSendInput & { id: string },
  ): Promise<{ messageId: string; outcome?: string }>;
  /** Creates a message in the `streaming` state, with the same outcomes. */
  openStream(
    lease: RuntimeChatLease,
    input: RuntimeChatSendInput & { id: string },
    options?: RuntimeChatCallOptions,
  ): Promise<{ messageId: string; outcome?: string }>;
  /** An addition, for a port whose patches wait for a shared request: resolves when one would leave at once. */
  patchTurn?(lease: RuntimeChatLease): Promise<void> | undefined;
  /** Changes a streaming message, or ends it. */
  patchMessage(lease: RuntimeChatLease, input: RuntimeChatPatchInput, options?: RuntimeChatCallOptions): Promise<void>;
}
