// The agent's side of Waggle.

export { messageOf } from "../protocol/errors.js";
export type { ApprovalOption, FinalState } from "../protocol/message.js";
export type {
  ApprovalResult,
  ClearedConversation,
  Prompt,
  PromptAttachment,
  PromptHistoryMessage,
  RequestApprovalOptions,
} from "./agent/prompt.js";
export { type ServeAgentOptions, type ServedAgent, serveAgent } from "./agent/serve-agent.js";
export { UserFacingError } from "./agent/user-facing-error.js";
export * from "./canvas/index.js";
export {
  BoundRuntimeChatReply,
  type BoundRuntimeChatReplyInput,
  bindExistingRuntimeChatReply,
  type RuntimeChatRetainedBinding,
} from "./chat/bound-reply.js";
export {
  createRuntimeChatClient,
  type RuntimeChatClient,
  type RuntimeChatClientEvents,
  type RuntimeChatClientOptions,
} from "./chat/client.js";
export { createRuntimeChatHttpPort, RUNTIME_CHAT_PATHS, type RuntimeChatHttpPortOptions } from "./chat/http-port.js";
export type {
  CustomPart,
  FilePart,
  MessagePart,
  SourcePart,
  TextPart,
  ThinkingPart,
  ToolResultPart,
  ToolUsePart,
} from "./chat/parts.js";
export type {
  RuntimeChatHistoryInput,
  RuntimeChatHistoryMessage,
  RuntimeChatHistoryPage,
  RuntimeChatHttpPort,
  RuntimeChatMessage,
  RuntimeChatPatchInput,
  RuntimeChatPreparedClearProof,
  RuntimeChatRetainedSnapshot,
  RuntimeChatSendInput,
  RuntimeNativeConversationSyncRequest,
  RuntimeNativeConversationSyncResponse,
} from "./chat/ports.js";
export { RuntimeChatPreparedClearError } from "./chat/prepared-clear.js";
export type { RuntimeChatReplyStream } from "./chat/reply-stream.js";
export { normalizeMessage } from "./chat/rows.js";
export { HarnessProtocolError, type HarnessProtocolErrorOptions } from "./http/errors.js";
export { type RuntimeLeaseCredential, RuntimeLeaseHttp } from "./http/lease-http.js";
export * from "./identity/index.js";
export type { RuntimeChatAuthorityPort, RuntimeChatLease } from "./lease/authority.js";
export { type AgentConnectionOptions, type HeldLease, type HoldLeaseOptions, holdLease } from "./lease/hold-lease.js";
export {
  type CentrifugeClientLike,
  type CentrifugeRealtimeFactory,
  type CentrifugeRealtimePortOptions,
  createCentrifugoRealtimePort,
  type RuntimeChatConnectionState,
  type RuntimeChatRealtimePort,
  type RuntimeRealtimeEvent,
} from "./realtime/centrifugo-port.js";
export { type RuntimeRealtimeSubscription, subscribeRuntimeRealtime } from "./realtime/subscription.js";
export { mintRuntimeRealtimeToken, type RuntimeRealtimeToken } from "./realtime/token.js";
export * from "./terminal/index.js";
