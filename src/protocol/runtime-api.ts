// The agent's side of the wire: its routes, and the additions that a Waggle hub announces.

import type { AgentRequest } from "./agent-requests.js";
import { API_PREFIX } from "./app-api.js";
import type { JsonObject } from "./app-data.js";
import type { ErrorDetail } from "./errors.js";
import type { ApprovalAnswer } from "./message.js";
import type { Patch } from "./patch.js";
import type { VersionedValues } from "./settings.js";
import type { Workspace, WorkspaceUse } from "./workspaces.js";

const RUNTIME = `${API_PREFIX}/runtime`;
const segment = encodeURIComponent;
const conversation = (id: string): string => `${RUNTIME}/conversations/${segment(id)}`;
const message = (conversationId: string, id: string): string =>
  `${conversation(conversationId)}/messages/${segment(id)}`;

/** The routes that an agent calls. */
export const RUNTIME_PATHS = {
  enroll: `${API_PREFIX}/enroll`,
  registrations: `${RUNTIME}/registrations`,
  heartbeat: (registrationId: string): string => `${RUNTIME}/registrations/${segment(registrationId)}/heartbeat`,
  release: `${RUNTIME}/lease/release`,
  drain: `${RUNTIME}/lease/drain`,
  readDeliveries: `${RUNTIME}/deliveries/read`,
  renewDeliveries: `${RUNTIME}/deliveries/renew`,
  ackDeliveries: `${RUNTIME}/deliveries/ack`,
  promptText: (conversationId: string, id: string): string => `${message(conversationId, id)}?only=text`,
  realtimeToken: `${RUNTIME}/realtime/token`,
  conversations: `${RUNTIME}/conversations`,
  conversation,
  offer: `${RUNTIME}/offer`,
  answer: (requestId: string): string => `${RUNTIME}/answers/${segment(requestId)}`,
  messages: (conversationId: string): string => `${conversation(conversationId)}/messages`,
  message,
  reply: (conversationId: string, id: string): string => `${conversation(conversationId)}/replies/${segment(id)}`,
  session: (conversationId: string): string => `${conversation(conversationId)}/session`,
  base: (conversationId: string): string => `${conversation(conversationId)}/base`,
  patches: `${RUNTIME}/patches`,
  approval: (conversationId: string, messageId: string, id: string): string =>
    `${message(conversationId, messageId)}/approvals/${segment(id)}`,
  annotations: (conversationId: string, messageId: string): string =>
    `${message(conversationId, messageId)}/annotations`,
  steers: (conversationId: string, messageId: string): string => `${message(conversationId, messageId)}/steers`,
  attachment: (conversationId: string, id: string): string =>
    `${conversation(conversationId)}/attachments/${segment(id)}`,
  canvasToken: `${API_PREFIX}/canvas/token`,
  bridgeConfig: `${API_PREFIX}/bridge/config`,
} as const;

/** The revision of the wire that registrations name. */
export const CONTRACT_REVISION = "2026-07-14.3";

/** The response header in which a hub lists its additions, separated by commas. */
export const FEATURES_HEADER = "waggle-features";

/** What a Waggle hub adds to the plain wire. */
export const FEATURES = {
  /** `POST RUNTIME_PATHS.patches` takes `{patches: BatchedPatch[]}` and answers `{results: BatchResult[]}`. */
  patchBatch: "patch-batch",
  /** A WebSocket at the same path takes those bodies as frames, and answers each in turn. */
  patchSocket: "patch-socket",
  /** A registration with `resume: true` is `fenced` unless the last one had the same `handlerIdentity`. */
  resume: "resume",
  /** `POST RUNTIME_PATHS.release` ends the caller's lease at once. */
  release: "release",
  /** After `POST RUNTIME_PATHS.drain`, a lease gets no new prompts, and a registration does not fence it. */
  drain: "drain",
  /** A registration may give `awaySeconds` and `concurrency`, and name the capabilities `replicas` and `resume-replies`. */
  replicas: "replicas",
  /** A read of deliveries with `methods` gets only those. */
  readFilter: "read-filter",
  /** `PUT RUNTIME_PATHS.approval` asks, `DELETE` withdraws, and `session/approval` delivers the answer. */
  approvals: "approvals",
  /** An approval may have `fields`, and `session/approval` then delivers `answers`. */
  questions: "questions",
  /** `PUT RUNTIME_PATHS.steers` lets a reply take prompts, and `session/steer` offers each. */
  steering: "steering",
  /** `PUT RUNTIME_PATHS.reply` queues a reply that no prompt asked for. It comes as a `session/prompt` with no parts. */
  startReply: "start-reply",
  /** `PUT RUNTIME_PATHS.session` records the agent's own session for a conversation. */
  sessions: "sessions",
  /** `PUT RUNTIME_PATHS.offer` and `PATCH RUNTIME_PATHS.conversation` declare them, and `session/settings` brings a change. */
  settings: "settings",
  /** `PATCH RUNTIME_PATHS.annotations` replaces a streaming reply's `metadata` or `usage`. */
  annotations: "annotations",
  /** `PUT RUNTIME_PATHS.base` records the commit at which a conversation began. */
  changes: "changes",
} as const;

/** What an agent can name in its registration's `capabilities`. */
export const CAPABILITIES = {
  /** It acks a prompt before starting it, so an unacked one may be delivered again. */
  ackBeforeStart: "ack-before-start",
  /** It serves the agent beside other processes that say the same. */
  replicas: "replicas",
  /** It goes on with the replies of a process that has gone. They come as a `session/prompt` with `resumes`. */
  resumeReplies: "resume-replies",
  /** It declares the settings and commands of new conversations. */
  offer: "offer",
  /** It fetches the text of a long prompt, which then holds up no other delivery. */
  fetchesText: "fetches-text",
  /** It answers from the hub's history, so people may edit prompts, except in a conversation with a recorded session. */
  edits: "edits",
  /** There too: it rebuilds its own history when a prompt's `historyVersion` has changed. */
  editsSessions: "edits-sessions",
  canvas: "canvas",
  terminal: "terminal",
} as const;

/** One patch of a batch. Each part is JSON text, so that its digits pass through untouched. */
export interface BatchedPatch
  extends Omit<Patch<string>, "approval" | "steerable" | "steer" | "queued" | "away" | "stopRequested"> {
  conversationId: string;
  messageId: string;
  key?: string;
}

/** `null` for a stored patch, or what a plain `PATCH` would have been refused with. */
export type BatchResult = null | { status: number; error: ErrorDetail };

/** Identifies the clear that stopped a reply. A cleared row carries it too, as `clear_proof`. */
export type ClearProof = {
  clearIntentId: string;
  activeRunRegistrationId: string;
  historyGeneration: string;
  runtimeEpoch: string;
};

/** A piece of a prompt. A `url` is a path on the hub that takes the lease's credential. Text that has one is left empty. */
export type PromptPart =
  | { type: "text"; text: string; url?: string }
  | { type: "file"; url: string; mime_type: string; name: string; size: number };

/** The params of each method that a hub delivers. */
export interface DeliveryParams {
  "session/new": { conversationId: string };
  "session/prompt": {
    conversationId: string;
    replyMessageId: string;
    /** The prompt's id. A reply that the agent has asked for has none. */
    taskRequestMessageId?: string;
    taskId: string;
    runtimeRunId: string;
    platformAgentId: string;
    parts: PromptPart[];
    /** Who sent it. This and the following are additions. */
    userId?: string;
    /** What the backend has said of the sender. */
    claims?: JsonObject;
    /** What the app has sent with the prompt. */
    context?: JsonObject;
    metadata?: JsonObject;
    /** Changes with each edit. It is absent before the first. */
    historyVersion?: number;
    /** The `offset` of the prompt, or else of the reply. */
    offset?: number;
    historyGeneration?: number;
    /** The `operationId` under which `syncConversation` finds the conversation. */
    sessionOperationId?: string;
    /** What `syncConversation` last recorded; a clear forgets it. */
    runtimeSessionId?: string;
    /** Set if the conversation has settings. */
    settings?: VersionedValues;
    /** Set if another process has started this reply: 1 for its first resume. */
    resumes?: number;
    /** Set for a host. */
    workspace?: Workspace;
  };
  "session/cancel": { conversationId: string; replyMessageId: string };
  /** `historyGeneration`, an addition, is the new one: prompts of older generations are gone. */
  "session/clear": {
    conversationId: string;
    historyGeneration?: number;
    deleted?: boolean;
    runtimeSessionId?: string;
    keepSession?: boolean;
  } & Partial<WorkspaceUse>;
  /** Only a host gets it. */
  "session/archive": { conversationId: string } & WorkspaceUse;
  "session/settings": { conversationId: string; settings: VersionedValues };
  "agent/request": AgentRequest;
  "session/approval": { conversationId: string; replyMessageId: string; approvalId: string } & ApprovalAnswer;
  "session/steer": { conversationId: string; replyMessageId: string; promptId: string };
}

/** A method that a hub delivers. */
export type DeliveryMethod = keyof DeliveryParams;

/** One operation, handed to the agent that read it. */
export interface Delivery {
  deliveryId: string;
  redelivered: boolean;
  idleMs: number;
  message: {
    operationId: string;
    method: DeliveryMethod;
    request: {
      [Method in DeliveryMethod]: { jsonrpc: "2.0"; id: string; method: Method; params: DeliveryParams[Method] };
    }[DeliveryMethod];
  };
}
