// What a handler is given.

import type { Annotations } from "../../protocol/annotations.js";
import type { JsonObject } from "../../protocol/app-data.js";
import type { ApprovalOption, Message } from "../../protocol/message.js";
import type { Answers, QuestionField } from "../../protocol/questions.js";
import type { Workspace, WorkspaceUse } from "../../protocol/workspaces.js";
import type { AgentCanvas } from "../canvas/index.js";
import type { RuntimeChatHistoryMessage } from "../replies/row-types.js";
import type { SharedTerminal } from "../terminal/index.js";
import type { SettingsContext } from "./agent-settings.js";
import type { Reply } from "./reply.js";

/** A file that came with a prompt. */
export interface PromptAttachment {
  name: string;
  mimeType: string;
  /** In bytes. */
  size: number;
  /** Downloads it. */
  read(): Promise<Buffer>;
}

/** An earlier message of the conversation. */
export interface PromptHistoryMessage extends RuntimeChatHistoryMessage, Annotations {
  role: "user" | "agent";
  /** What was asked or answered. */
  text: string;
  /** The files that came with a prompt. */
  attachments: PromptAttachment[];
  /** All of the message, also where it is cut at the prompts that it has taken. */
  stored: StoredReply;
}

/** What to ask a person to allow. */
export interface RequestApprovalOptions {
  /** Names it within its reply. The same request under the same id, as in `onResume`, gets the same answer. */
  id?: string;
  title: string;
  /** Plain text, such as the command that would run. */
  detail?: string;
  /** The `id` of the `tool_use` part that waits for the answer. */
  toolUseId?: string;
  /** Default: Allow and Deny, whose ids are `allow` and `deny`. */
  options?: ApprovalOption[];
  /** How long to wait for an answer. Default: until the reply is stopped. */
  timeoutMs?: number;
  /** For a request that a program may answer: for this long it causes no push and no webhook, and is not in the inbox. */
  quietMs?: number;
  /**
   * Says that the handler does nothing else until it has the answer, and that `onResume` makes this request again.
   * The reply then needs no `concurrency` slot meanwhile, and `stop()` hands it over before its grace has ended.
   */
  onlyWaits?: boolean;
  /** Withdraws the request. */
  signal?: AbortSignal;
}

/** How a request for approval ended. */
export interface ApprovalResult {
  /** Whether a person chose an option of the kind `allow_once` or `allow_always`. */
  allowed: boolean;
  /** What they chose, if anyone did. */
  option?: ApprovalOption;
}

/** What to ask a person. */
export interface AskQuestionOptions extends Omit<RequestApprovalOptions, "options"> {
  fields: QuestionField[];
}

/** How a question ended. */
export interface QuestionResult {
  /** It is `cancelled` if nobody answered before a Stop, its timeout or its signal. */
  outcome: "answered" | "declined" | "cancelled";
  /** They fit the fields. There are none unless it was `answered`. */
  answers: Answers;
}

/** Takes a prompt into the running reply. If it answers `false` or throws, the prompt waits its turn instead. */
export type SteerHandler = (
  prompt: Pick<Prompt, "text" | "userId" | "claims" | "context" | "metadata" | "attachments">,
) => unknown;

/** All that writing one reply needs. Its functions may be taken off it. */
export interface ReplyContext extends SettingsContext {
  /** Returning completes it, a throw fails it, and an abort cancels it. A handler may also end it itself. */
  reply: Reply;
  /** Aborts on Stop, on a clear, when the agent stops or loses its lease, and when the reply cannot be written. */
  signal: AbortSignal;
  conversationId: string;
  /** Where the conversation works, if the agent is a host. */
  workspace?: Workspace;
  /** The agent's terminal, if it shares one. */
  terminal?: SharedTerminal;
  /** What `syncConversation` last recorded for this conversation. A clear forgets it. */
  runtimeSessionId?: string;
  /** The earlier messages, oldest first: all of them, or the newest `limit`. What was withdrawn or superseded is left out. */
  history(options?: { limit?: number }): Promise<PromptHistoryMessage[]>;
  /** Changes when someone edits a prompt or regenerates a reply. A history of the agent's own is then out of date. */
  historyVersion: number;
  /** What the reply holds, once all that has been written is stored. */
  readStored(): Promise<StoredReply>;
  /** Asks the people who watch, below what has been written so far. No answer means not allowed. */
  requestApproval(request: RequestApprovalOptions): Promise<ApprovalResult>;
  /** Shows a form in the same way, and waits until someone has filled it in or declined. */
  askQuestion(question: AskQuestionOptions): Promise<QuestionResult>;
  /** Lets people send prompts into this reply. Each is stored at the point that the reply has reached when it is taken. */
  onSteer(handler: SteerHandler): void;
  /** The conversation's canvas. Its edits are stored before the reply ends, and then it is closed. */
  canvas(): Promise<AgentCanvas>;
  /** Records the agent's own session id with the conversation, and can set its title. */
  syncConversation(input: { runtimeSessionId: string; title?: string }): Promise<void>;
  /** The agent's `startReply` for this conversation. It still works after the handler has returned. */
  startReply(handler: (context: ReplyContext) => unknown): Promise<void>;
}

/** One prompt, and all that answering it needs. */
export interface Prompt extends ReplyContext {
  text: string;
  /** Who sent it. */
  userId?: string;
  /** What your backend has said of the sender, as in `createToken`. No user can set them. Empty if it said nothing. */
  claims: JsonObject;
  /** What the app has sent for the agent, such as the page that is open. The user controls it, so do not trust it. */
  context?: JsonObject;
  /** What the app has stored with the prompt. It comes back with the message, also in `history()`. */
  metadata?: JsonObject;
  attachments: PromptAttachment[];
}

/** What the hub holds of a reply. Its `steers` are the prompts that it had taken. */
export type StoredReply = Pick<Message, "body" | "parts" | "partOffsets" | "approvals" | "steers" | keyof Annotations>;

/** A prompt whose reply another process has begun. Its `reply` goes on where `stored` ends. */
export interface ResumedPrompt extends Prompt {
  /** What the reply held when that process went. */
  stored: StoredReply;
}

/** A conversation whose history is gone. */
export interface ClearedConversation extends Partial<WorkspaceUse> {
  conversationId: string;
  /** Whether the conversation itself is gone too. */
  deleted: boolean;
  /** What `syncConversation` had recorded for it, if the hub says. */
  runtimeSessionId?: string;
  /** Set if that session began elsewhere and was only continued here, so it is not Waggle's to delete. */
  keepSession?: boolean;
}
