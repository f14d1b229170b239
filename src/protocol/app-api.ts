// What the app API answers. The hub's OpenAPI schemas are checked against these types.

import type { Attention } from "./inbox.js";
import type { Message } from "./message.js";
import type { SettingValues, Usage } from "./settings.js";
import type { Workspace } from "./workspaces.js";

/** Where the app API starts. */
export const API_PREFIX = "/api/v1";

/** What a user token can allow. */
export const SCOPES = ["chat", "canvas", "terminal:watch", "terminal:control", "skip-approvals"] as const;

/** Something that a user token allows. */
export type Scope = (typeof SCOPES)[number];

/** An enrolled agent, or one that is about to be. */
export interface Agent {
  id: string;
  name: string;
  /** Whether it holds a lease. */
  online: boolean;
  /** Whether it has a key yet. */
  enrolled: boolean;
  /** What it named when it last registered, such as `canvas` and `terminal`. */
  capabilities: string[];
  /** Set once it has been revoked. Its conversations can still be read, exported, unshared and deleted. */
  revoked?: true;
}

/** One person's conversation with one agent. */
export interface Conversation {
  id: string;
  agentId: string;
  ownerId: string;
  title?: string;
  /** The values that people or the agent have chosen. Its offer has every setting. A share link sees none of these four. */
  settings?: SettingValues;
  /** Grows when the agent changes the settings or commands that this conversation offers. */
  offerVersion?: number;
  usage?: Usage;
  /** The id of the agent's own session. */
  sessionId?: string;
  /** Set if its agent is a host. A share link does not see it. */
  workspace?: Workspace;
  /** Set while its history is being copied from a session or another conversation. It takes no prompt until then. */
  copying?: true;
  /** What it asks of the person whose it is. A share link sees neither this nor the next four. */
  attention?: Attention;
  /** The title of the approval or question that waits, or else the last line of its newest message. */
  lastLine?: string;
  /** The reply in which that approval or question stands. */
  waitingReplyId?: string;
  /** Set from when it began to wait, failed or finished, until `markRead`. */
  unseen?: true;
  archived?: true;
  /** Grows by one with each clear. */
  historyGeneration: number;
  /** The `offset` of the newest message that it has ever had. */
  latestOffset: number;
  /** Grows with each change to the fields above, `latestOffset` aside. */
  metadataVersion: number;
  createdAt: string;
  lastActivityAt: string;
}

/** Conversations, the most recently active first. */
export interface ConversationPage {
  conversations: Conversation[];
  nextCursor?: string;
}

/** The newest messages before a cursor, oldest first. `nextCursor` leads to older ones. */
export interface MessagePage {
  messages: Message[];
  nextCursor?: string;
  /** The conversation at the same instant. */
  conversation: Conversation;
}

/** How far a conversation has come: enough to tell whether a view has missed anything. */
export interface ConversationHead {
  conversation: Conversation;
  /** The revision of each message that is streaming. */
  streaming: { id: string; revision: number }[];
  /** The ids of the prompts that have been withdrawn, if any have. */
  withdrawn?: string[];
  /** For the offsets that the request names in `stamps`. */
  stamps?: MessageStamp[];
}

/** Tells a message from another that has had its offset, or its revision, before a backup was restored. */
export type MessageStamp = Pick<Message, "offset" | "createdAt" | "updatedAt">;

/** The ids of a stored prompt and of its reply. An agent without `session/prompt` gets no reply in advance. */
export interface SentPrompt {
  requestId: string;
  replyId?: string;
}

/** A credential and the time at which it stops working. */
export interface IssuedToken {
  token: string;
  expiresAt: string;
}

/** A link that lets someone watch one conversation. */
export interface Share {
  id: string;
  /** What its maker called it. Those who open the link do not see it. */
  name?: string;
  createdAt: string;
}

/** The `userId` of the admin key and of the console. No user token has it. */
export const OWNER_ID = "owner";

/** What the caller's credential allows. */
export interface Identity {
  userId: string;
  /** The hub's owner manages agents and sees every conversation. */
  owner: boolean;
  scopes: Scope[];
  /** Set for a share link, which can only watch this conversation. */
  conversationId?: string;
  /** Set for a user token: what is stored for its user, and how much may be. */
  storage?: { usedBytes: number; quotaBytes: number };
  /** The address at which others reach the hub. */
  hubUrl: string;
}

/** A browser that is signed in to the console. */
export interface Device {
  id: string;
  /** What it last called itself. */
  userAgent?: string;
  createdAt: string;
  /** When it last asked for a token, which an open console does every hour. */
  lastUsedAt: string;
  /** Whether it is the caller. */
  current: boolean;
}
