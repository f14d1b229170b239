import type { Omitted } from "./abridged.js";
import type { Annotations } from "./annotations.js";
import type { Answers, QuestionField } from "./questions.js";

/** The states in which a reply ends. */
export const FINAL_STATES = ["completed", "failed", "refused", "cancelled"] as const;

/** A state in which a reply ends. */
export type FinalState = (typeof FINAL_STATES)[number];

/** A message streams, then ends in one of four states. */
export type MessageState = "streaming" | FinalState;

/** The `type` of a person's prompt. */
export const PROMPT_TYPE = "chat_message";

/** The `type` of the reply that a hub creates for a prompt. */
export const REPLY_TYPE = "agent_reply";

/** The stop reason of a prompt that was taken back before it started. Its state is `cancelled`. */
export const WITHDRAWN = "withdrawn";

/** Whether a message is a prompt that was taken back before it started. No agent can read it. */
export const isWithdrawn = ({ role, stopReason }: Pick<Message, "role" | "stopReason">): boolean =>
  role === "user" && stopReason === WITHDRAWN;

/** What choosing an approval's option means. */
export const APPROVAL_KINDS = ["allow_once", "allow_always", "reject_once", "reject_always"] as const;

/** One answer that a person can give to an approval. */
export interface ApprovalOption {
  id: string;
  label: string;
  kind: (typeof APPROVAL_KINDS)[number];
}

/** What an agent asks a person to allow. */
export interface ApprovalRequest {
  title: string;
  /** Plain text, such as the command that would run. */
  detail?: string;
  /** The `id` of the `tool_use` part that waits for the answer. */
  toolUseId?: string;
  options: ApprovalOption[];
  /** The form of a question, whose option declines it. */
  fields?: QuestionField[];
  /** A program may answer it in a moment, so nobody is told of it yet. */
  quiet?: true;
}

/** A person's answer: one of the two. */
export interface ApprovalAnswer {
  /** The chosen option. */
  optionId?: string;
  /** What was filled in. A reply keeps no secret one. */
  answers?: Answers;
}

/** A request for approval, or a question, as stored with its reply. */
export interface Approval extends ApprovalRequest, ApprovalAnswer {
  id: string;
  state: "pending" | "answered" | "cancelled";
  /** Who answered. */
  answeredBy?: string;
  /** Why they answered so, if they said. */
  reason?: string;
  /** The body's size in bytes when the agent asked. */
  bodyOffset: number;
  /** How many parts the reply had when the agent asked. */
  partCount: number;
  /** In an abridged view: it is too large to have been loaded, and has no `detail`, `options` or `fields` yet. */
  omitted?: true;
}

/** Whether a person should be told that it waits. */
export const needsPerson = ({ state, quiet }: Approval): boolean => state === "pending" && !quiet;

/** A file that is stored with a conversation. */
export interface Attachment {
  id: string;
  name: string;
  mimeType: string;
  size: number;
}

/** The `content` of a prompt. */
export interface PromptContent {
  message: string;
  attachments?: Attachment[];
}

/** It is `claimed` while the agent decides, and can then no longer be withdrawn. A `declined` one waits its turn. */
export const STEER_STATES = ["pending", "claimed", "taken", "declined"] as const;

/** A prompt that someone has sent into a running reply, as stored with that reply. */
export interface Steer {
  /** The prompt's id. */
  id: string;
  state: (typeof STEER_STATES)[number];
  senderId: string;
  text: string;
  attachments: Attachment[];
  /** The body's size in bytes when the agent took it. */
  bodyOffset: number;
  /** How many parts the reply had then. */
  partCount: number;
}

/** What patches change. The hub holds each part as JSON text; everyone else holds values. */
export interface MessageDraft<Part = unknown> {
  body: string;
  /** The size of `body` in UTF-8. */
  bodyBytes: number;
  parts: Part[];
  /** For each part, the body's size in bytes when it first appeared. */
  partOffsets: number[];
  approvals: Approval[];
  /** The prompts that have been sent into it. */
  steers?: Steer[];
  /** Whether the process that writes it has said that it takes such prompts. */
  steerable?: boolean;
  state: MessageState;
  stopReason?: string;
  /** The reply waits for its agent to read the prompt. */
  queued: boolean;
  /** The process that writes the reply cannot be reached. The reply goes on if it returns, or another resumes it. */
  away: boolean;
  /** Someone has pressed Stop. */
  stopRequested: boolean;
  /** Starts at 1, and grows by one with each patch. */
  revision: number;
}

/** A message as apps see it. */
export interface Message extends MessageDraft, Annotations {
  id: string;
  conversationId: string;
  type: string;
  senderId: string;
  /** Whether a person or the agent wrote it. */
  role: "user" | "agent";
  content: unknown;
  replyTo?: string;
  /** Its place in the conversation, from 1. A clear does not restart the count, and an edit leaves a gap in it. */
  offset: number;
  /** Set on a prompt that was edited or regenerated: the messages from this offset up to its own have been superseded. */
  supersedes?: number;
  historyGeneration: number;
  createdAt: string;
  updatedAt?: string;
  /** Only in an abridged view: what has not been loaded yet. */
  omitted?: Omitted;
}
