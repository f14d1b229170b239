// The agent's side of Waggle.

export type { AgentSession, AgentSessionPage } from "../protocol/agent-requests.js";
export type { ReplyUsage } from "../protocol/annotations.js";
export type { JsonObject } from "../protocol/app-data.js";
export { messageOf } from "../protocol/errors.js";
export type { ApprovalOption, FinalState } from "../protocol/message.js";
export type { Answers, QuestionField, QuestionOption } from "../protocol/questions.js";
export type {
  Command,
  ConversationUpdate,
  Offer,
  Setting,
  SettingOption,
  SettingValues,
  Usage,
} from "../protocol/settings.js";
export type { Workspace } from "../protocol/workspaces.js";
export type { ChangedSettings, SettingsContext, SettingsOptions } from "./agent/agent-settings.js";
export type { AgentFolder } from "./agent/folder.js";
export type { HostHandlers } from "./agent/host.js";
export type {
  ApprovalResult,
  AskQuestionOptions,
  ClearedConversation,
  Prompt,
  PromptAttachment,
  PromptHistoryMessage,
  QuestionResult,
  ReplyContext,
  RequestApprovalOptions,
  ResumedPrompt,
  SteerHandler,
  StoredReply,
} from "./agent/prompt.js";
export type { Reply } from "./agent/reply.js";
export { type ServeAgentOptions, type ServedAgent, serveAgent } from "./agent/serve-agent.js";
export type { PastMessage, SessionHandlers } from "./agent/sessions.js";
export { UserFacingError } from "./agent/user-facing-error.js";
export {
  BoundRuntimeChatReply,
  type BoundRuntimeChatReplyInput,
  bindExistingRuntimeChatReply,
  type RuntimeChatRetainedBinding,
} from "./beeos/bound-reply.js";
export {
  type CentrifugeClientLike,
  type CentrifugeRealtimeFactory,
  type CentrifugeRealtimePortOptions,
  createCentrifugoRealtimePort,
  type RuntimeChatConnectionState,
  type RuntimeChatRealtimePort,
  type RuntimeRealtimeEvent,
} from "./beeos/centrifugo-port.js";
export {
  createRuntimeChatClient,
  type RuntimeChatClient,
  type RuntimeChatClientEvents,
  type RuntimeChatClientOptions,
} from "./beeos/chat-client.js";
export { createRuntimeChatHttpPort, RUNTIME_CHAT_PATHS, type RuntimeChatHttpPortOptions } from "./beeos/http-port.js";
export { RuntimeLeaseHttp } from "./beeos/lease-http.js";
export type {
  RuntimeChatCallOptions,
  RuntimeChatHttpPort,
  RuntimeChatPatchInput,
  RuntimeChatPreparedClearProof,
  RuntimeChatSendInput,
  RuntimeNativeConversationSyncRequest,
  RuntimeNativeConversationSyncResponse,
} from "./beeos/ports.js";
export { RuntimeChatPreparedClearError } from "./beeos/prepared-clear.js";
export { mintRuntimeRealtimeToken, type RuntimeRealtimeToken } from "./beeos/realtime-token.js";
export type { RuntimeChatReplyStream } from "./beeos/reply-stream.js";
export { type RuntimeRealtimeSubscription, subscribeRuntimeRealtime } from "./beeos/subscription.js";
export * from "./canvas/index.js";
export { HarnessProtocolError, type HarnessProtocolErrorOptions } from "./http/errors.js";
export * from "./identity/index.js";
export type { RuntimeChatAuthorityPort, RuntimeChatLease, RuntimeLeaseCredential } from "./lease/authority.js";
export { type AgentConnectionOptions, type HeldLease, type HoldLeaseOptions, holdLease } from "./lease/hold-lease.js";
export type {
  CustomPart,
  DiffPart,
  FilePart,
  MessagePart,
  NoticePart,
  SourcePart,
  TextPart,
  ThinkingPart,
  ToolOutputPart,
  ToolResultPart,
  ToolUsePart,
} from "./replies/parts.js";
export type {
  RuntimeChatHistoryInput,
  RuntimeChatHistoryMessage,
  RuntimeChatHistoryPage,
  RuntimeChatMessage,
  RuntimeChatRetainedSnapshot,
} from "./replies/row-types.js";
export { normalizeMessage } from "./replies/rows.js";
export * from "./terminal/index.js";
