// `waggle-harness/client`: the app's side, for browsers and Node.

export { isSummary, type Omitted, type PartSummary } from "../protocol/abridged.js";
export type { AgentSession, AgentSessionPage } from "../protocol/agent-requests.js";
export type { ReplyUsage } from "../protocol/annotations.js";
export {
  type Agent,
  type Conversation,
  type ConversationHead,
  type ConversationPage,
  type Device,
  type Identity,
  type IssuedToken,
  type MessagePage,
  type MessageStamp,
  OWNER_ID,
  SCOPES,
  type Scope,
  type SentPrompt,
  type Share,
} from "../protocol/app-api.js";
export type { JsonObject } from "../protocol/app-data.js";
export { type Block, messageBlocks } from "../protocol/blocks.js";
export type { ChangedFile, Changes, FileDiff } from "../protocol/changes.js";
export { type ErrorCode, messageOf } from "../protocol/errors.js";
export type { RealtimeEvent } from "../protocol/events.js";
export { type Attention, notificationOf, type SearchPage, type SearchResult } from "../protocol/inbox.js";
export { LIMITS } from "../protocol/limits.js";
export type {
  Approval,
  ApprovalOption,
  Attachment,
  FinalState,
  Message,
  MessageState,
  PromptContent,
  Steer,
} from "../protocol/message.js";
export { isWithdrawn } from "../protocol/message.js";
export {
  type Answers,
  answerProblem,
  answerText,
  type QuestionField,
  type QuestionOption,
} from "../protocol/questions.js";
export {
  type Command,
  type Offer,
  type Setting,
  type SettingOption,
  type SettingValues,
  type Usage,
  withChoices,
} from "../protocol/settings.js";
export { isSteered, takesSteering } from "../protocol/steers.js";
export { isFailure, type ToolCall, type ToolState } from "../protocol/tool-calls.js";
export {
  type FileChange,
  fileChangeOf,
  outputLines,
  printedText,
  redrawn,
  revealed,
  type ToolInput,
  titleBeside,
  toolInput,
} from "../protocol/tool-content.js";
export { canEdit, type Version } from "../protocol/versions.js";
export {
  type Folder,
  type FolderListing,
  type Host,
  isHost,
  type Workspace,
  type WorkspaceChoice,
  type WorktreeStanding,
  workingFolder,
} from "../protocol/workspaces.js";
export type { HubAddress } from "./api.js";
export * from "./canvas/index.js";
export {
  type Client,
  type ClientOptions,
  type ConversationViewOptions,
  createClient,
  type ViewOptions,
} from "./client.js";
export { HubError, isFinalRefusal } from "./hub-error.js";
export { newIdempotencyKey } from "./idempotency-key.js";
export type { ConversationSnapshot, ConversationView } from "./live/conversation-view.js";
export type { AgentListSnapshot, ConversationListSnapshot, ConversationListView } from "./live/lists.js";
export type { View, ViewState } from "./live/live-view.js";
export type { OfferSnapshot } from "./live/offer-view.js";
export type { ConnectionState } from "./live/realtime.js";
export type { ReplyUpdate } from "./live/reply-reader.js";
export type {
  AgentListOptions,
  CreateConversationOptions,
  DownloadOptions,
  EditOptions,
  InboxFilter,
  PageOptions,
  RegenerateOptions,
  RequestSignal,
  SendOptions,
  SessionPlace,
  TokenRequest,
} from "./routes.js";
export { mintOwnerToken, type OwnerSession, type SignInOptions, signIn, signOut } from "./sign-in.js";
export * from "./terminal/index.js";
