// One typed method for each route of the app API.

import { Slots } from "../net/slots.js";
import type { AgentSessionPage } from "../protocol/agent-requests.js";
import type {
  Agent,
  Conversation,
  ConversationHead,
  ConversationPage,
  Device,
  Identity,
  IssuedToken,
  MessagePage,
  Scope,
  SentPrompt,
  Share,
} from "../protocol/app-api.js";
import type { JsonObject } from "../protocol/app-data.js";
import type { Changes, FileDiff, Unchanged } from "../protocol/changes.js";
import type { SearchPage } from "../protocol/inbox.js";
import type { Approval, Attachment, Message } from "../protocol/message.js";
import type { Answers } from "../protocol/questions.js";
import type { Offer, SettingValues } from "../protocol/settings.js";
import type { Version } from "../protocol/versions.js";
import type { FolderListing, Host, WorkspaceChoice, WorktreeStanding } from "../protocol/workspaces.js";
import { type Api, path } from "./api.js";
import { newIdempotencyKey } from "./idempotency-key.js";

/** How long the hub may take over a request that waits for the agent. */
const AGENT_MS = 270_000;
/** How long the hub may take over deleting a user. */
const DELETION_MS = 600_000;
/** The hub lets one person have only a few requests open with an agent. */
const DIFFS_AT_ONCE = 3;

/** Lets a caller give up on a request. */
export interface RequestSignal {
  signal?: AbortSignal;
}

/** For a request whose answer may be large. */
export interface DownloadOptions extends RequestSignal {
  /** About how many bytes will come. Large downloads take turns, so that they leave a browser a connection. */
  size?: number;
}

/** Which page to read. */
export interface PageOptions extends RequestSignal {
  /** The `nextCursor` of the page before. */
  cursor?: string;
  limit?: number;
}

/** The options of a request that stores its thing once, however often it is repeated. */
interface IdempotentOptions extends RequestSignal {
  /** Calling again with the same key stores nothing new. Default: a random key for each call. */
  idempotencyKey?: string;
}

/** The app's own data for a prompt. A new version keeps what is left out here. */
export interface RegenerateOptions extends IdempotentOptions {
  /** Reaches the agent as `prompt.context`, and no viewer. */
  context?: JsonObject;
  /** Comes back as the message's `metadata`, except through a share link. */
  metadata?: JsonObject;
  /** With the admin key: sends it as this user, whose conversation it must be. */
  userId?: string;
  /** With the admin key: what the agent gets as `prompt.claims`. */
  claims?: JsonObject;
}

/** What an edited prompt carries besides its text. It keeps what is left out here. */
export interface EditOptions extends RegenerateOptions {
  /** Ids that `uploadAttachment` has given. */
  attachmentIds?: string[];
}

/** What a prompt carries besides its text. */
export interface SendOptions extends EditOptions {
  /** Sends it into the running reply, if that takes it. Otherwise it waits its turn. */
  steer?: boolean;
}

/** How a conversation starts. */
export interface CreateConversationOptions extends IdempotentOptions {
  /** Default: it takes one from its first prompt. */
  title?: string;
  /** Values for some of the settings that `getAgentOffer` gives. */
  settings?: SettingValues;
  /** For a host, which must be online: where to work, and with which coding agent. */
  workspace?: WorkspaceChoice;
  /** With the admin key: makes it this user's conversation. */
  userId?: string;
}

/** For a host: whose sessions are meant. */
export type SessionPlace = Omit<WorkspaceChoice, "worktree">;

/** Which agents to list. */
export interface AgentListOptions {
  /** Adds the revoked agents with which the credential still has conversations. Default: false. */
  includeRevoked?: boolean;
}

/** Which of the caller's conversations to list. */
export interface InboxFilter {
  /** Default: all agents. */
  agentId?: string;
  /** Lists the archived ones instead. Default: false. */
  archived?: boolean;
}

/** Whom a user token is for, and what it allows. */
export interface TokenRequest {
  userId: string;
  agentIds: string[];
  /** Default: `chat`. */
  scopes?: Scope[];
  /** Reaches the agent as `prompt.claims` with each prompt that the token sends. At most 4 KiB of JSON. */
  claims?: JsonObject;
  ttlSeconds?: number;
}

/** The requests of a client. Each rejects with a `HubError` when the hub refuses it or cannot be reached. */
export class Routes {
  protected readonly api: Api;
  readonly #diffs = new Slots(DIFFS_AT_ONCE);

  constructor(api: Api) {
    this.api = api;
  }

  /** The hub's origin. */
  get hubUrl(): string {
    return this.api.hubUrl;
  }

  /** Who the credential stands for, and what it allows. */
  me(options?: RequestSignal): Promise<Identity> {
    return this.api.request("GET", "/me", options);
  }

  /** The agents that the credential can reach. */
  async listAgents({ includeRevoked, signal }: AgentListOptions & RequestSignal = {}): Promise<Agent[]> {
    const query = includeRevoked ? { includeRevoked: "true" } : {};
    return (await this.api.request<{ agents: Agent[] }>("GET", "/agents", { query, signal })).agents;
  }

  /** Enrols an agent's base64 public key. Without one, it gives a token with which the agent enrols itself. */
  addAgent(agent: { name: string; publicKey?: string }): Promise<Agent & { enrollToken?: string }> {
    return this.api.request("POST", "/agents", { body: agent });
  }

  /** Shuts an agent out for good. Its conversations can still be listed, read, exported, unshared and deleted. */
  async revokeAgent(agentId: string): Promise<void> {
    await this.api.request("DELETE", path`/agents/${agentId}`);
  }

  /** Makes a short-lived token for one of your users. Needs the admin key. */
  createToken(request: TokenRequest): Promise<IssuedToken> {
    return this.api.request("POST", "/tokens", { body: request, repeatable: true });
  }

  /** A page of a user's conversations with all agents, the most recently active first. Needs the admin key. */
  async listUserConversations(userId: string, { signal, ...query }: PageOptions = {}): Promise<ConversationPage> {
    return this.api.request("GET", path`/users/${userId}/conversations`, { query, signal });
  }

  /** Ends every token of a user, and their sockets. Needs the admin key. */
  async revokeTokens(userId: string): Promise<void> {
    await this.api.request("DELETE", path`/users/${userId}/tokens`, { repeatable: true });
  }

  /** A user's conversations, files and canvases, as the bytes of one JSON document. Needs the admin key. */
  async exportUser(userId: string): Promise<ReadableStream<Uint8Array>> {
    const read = async ({ body }: Pick<Response, "body">) => body as ReadableStream<Uint8Array>;
    return this.api.exchange("GET", path`/users/${userId}/export`, {}, read);
  }

  /** Ends a user's tokens, share links and sockets, and resolves when all their data is gone. Needs the admin key. */
  async deleteUser(userId: string, { signal }: RequestSignal = {}): Promise<void> {
    await this.api.request("DELETE", path`/users/${userId}`, { repeatable: true, signal, heldMs: DELETION_MS });
  }

  /** Makes a link that signs one browser in to the console. Needs the admin key, or what `signIn` gave. */
  createSignInLink(): Promise<{ url: string; expiresAt: string }> {
    return this.api.request("POST", "/sign-in-links", { body: {}, repeatable: true });
  }

  /** The browsers that are signed in, oldest first. Needs the admin key, or what `signIn` gave. */
  async listDevices(options?: RequestSignal): Promise<Device[]> {
    return (await this.api.request<{ devices: Device[] }>("GET", "/devices", options)).devices;
  }

  /** Signs a browser out, and ends its tokens, sockets and notifications. */
  async revokeDevice(deviceId: string): Promise<void> {
    await this.api.request("DELETE", path`/devices/${deviceId}`);
  }

  /** The caller's own conversations with all agents: those that wait, those that have failed, and the rest, each by time. */
  listInbox({ archived, signal, ...rest }: InboxFilter & PageOptions = {}): Promise<ConversationPage> {
    const query = { ...rest, archived: archived ? "true" : undefined };
    return this.api.request("GET", "/conversations", { query, signal });
  }

  /** Marks a conversation as read on all devices. With the `lastActivityAt` that was shown, later news stays unread. */
  markRead(conversationId: string, { lastActivityAt }: { lastActivityAt?: string } = {}): Promise<Conversation> {
    return this.api.request("POST", path`/conversations/${conversationId}/read`, {
      body: { lastActivityAt },
      repeatable: true,
    });
  }

  /** Takes a conversation out of the inbox until it is active again or, with `false`, puts it back. */
  archiveConversation(conversationId: string, archived = true): Promise<Conversation> {
    return this.api.request("PUT", path`/conversations/${conversationId}/archived`, {
      body: { archived },
      repeatable: true,
    });
  }

  /** The titles and messages that hold every word of `text`, the newest first. */
  search(text: string, { signal, ...query }: PageOptions = {}): Promise<SearchPage> {
    return this.api.request("GET", "/search", { query: { ...query, q: text }, signal });
  }

  /** The key with which a browser subscribes to the hub's pushes. This and the next need what `signIn` gave. */
  async getPushKey(): Promise<string> {
    return (await this.api.request<{ publicKey: string }>("GET", "/session/push")).publicKey;
  }

  /** Sets this device's subscription, as the browser's `toJSON()` gives it, or with `null` ends it. */
  async setPushSubscription(subscription: { endpoint?: string; keys?: Record<string, string> } | null): Promise<void> {
    await this.api.request(subscription ? "PUT" : "DELETE", "/session/push", {
      body: subscription ?? undefined,
      repeatable: true,
    });
  }

  /** Replaces the admin key, and answers the new one. This client goes on with it. */
  async rotateAdminKey(): Promise<string> {
    const { adminKey } = await this.api.request<{ adminKey: string }>("POST", "/admin/key", { body: {} });
    this.api.useToken(adminKey);
    return adminKey;
  }

  /** Starts a conversation. It is stored once, however often the request has to be repeated. */
  async createConversation(agentId: string, options: CreateConversationOptions = {}): Promise<Conversation> {
    return this.#storeOnce(path`/agents/${agentId}/conversations`, options, AGENT_MS);
  }

  /** What a host offers for a new conversation. This and the next two need the hub's owner, and the host online. */
  async getHost(agentId: string, { signal }: RequestSignal = {}): Promise<Host> {
    return this.api.request("GET", path`/agents/${agentId}/host`, { signal, heldMs: AGENT_MS });
  }

  /** A folder inside a host's roots, with the folders in it. */
  async listFolders(agentId: string, folder: string, { signal }: RequestSignal = {}): Promise<FolderListing> {
    return this.api.request("GET", path`/agents/${agentId}/host/folders`, {
      query: { folder },
      signal,
      heldMs: AGENT_MS,
    });
  }

  /** The settings and commands of one of a host's coding agents, apart from what a project adds. It may start it. */
  async getHostOffer(agentId: string, agent?: string, { signal }: RequestSignal = {}): Promise<Offer> {
    return this.api.request("GET", path`/agents/${agentId}/host/offer`, { query: { agent }, signal, heldMs: AGENT_MS });
  }

  /** What of a conversation's worktree would stay if it were archived or deleted now. It changes nothing. */
  async getWorktreeStanding(conversationId: string, { signal }: RequestSignal = {}): Promise<WorktreeStanding> {
    return this.api.request("GET", path`/conversations/${conversationId}/worktree`, { signal, heldMs: AGENT_MS });
  }

  /** A page of an agent's conversations, the most recently active first. */
  async listConversations(agentId: string, { signal, ...query }: PageOptions = {}): Promise<ConversationPage> {
    return this.api.request("GET", path`/agents/${agentId}/conversations`, { query, signal });
  }

  /** One conversation, without its messages. */
  async getConversation(conversationId: string, options?: RequestSignal): Promise<Conversation> {
    return this.api.request("GET", path`/conversations/${conversationId}`, options);
  }

  /** How far a conversation has come. */
  async getHead(conversationId: string, options?: RequestSignal): Promise<ConversationHead> {
    return this.api.request("GET", path`/conversations/${conversationId}/head`, options);
  }

  /** Gives a conversation another title. */
  async renameConversation(conversationId: string, title: string): Promise<Conversation> {
    return this.api.request("PATCH", path`/conversations/${conversationId}`, { body: { title }, repeatable: true });
  }

  /** The settings and commands that a new conversation with an agent would have. */
  async getAgentOffer(agentId: string, options?: RequestSignal): Promise<Offer> {
    return this.api.request("GET", path`/agents/${agentId}/offer`, options);
  }

  /** A conversation's settings, with their current values, and its commands. */
  async getOffer(conversationId: string, options?: RequestSignal): Promise<Offer> {
    return this.api.request("GET", path`/conversations/${conversationId}/offer`, options);
  }

  /** Changes some of a conversation's settings, also while a reply is being written or the agent is offline. */
  async chooseSettings(conversationId: string, values: SettingValues): Promise<Conversation> {
    return this.api.request("PATCH", path`/conversations/${conversationId}/settings`, {
      body: values,
      repeatable: true,
    });
  }

  /** A page of the sessions that an agent keeps by itself. Needs the hub's owner, and the agent must be online. */
  async listSessions(
    agentId: string,
    { signal, cursor, folder, agent }: Omit<PageOptions, "limit"> & SessionPlace = {},
  ): Promise<AgentSessionPage> {
    return this.api.request("GET", path`/agents/${agentId}/sessions`, {
      query: { cursor, folder, agent },
      signal,
      heldMs: AGENT_MS,
    });
  }

  /** The conversation that goes on with such a session. It is made once, with the session's history. */
  async continueSession(
    agentId: string,
    sessionId: string,
    { title, folder, agent, signal }: RequestSignal & SessionPlace & { title?: string } = {},
  ): Promise<Conversation> {
    const request = { body: { sessionId, title, folder, agent }, repeatable: true, signal, heldMs: AGENT_MS };
    return this.api.request("POST", path`/agents/${agentId}/sessions`, request);
  }

  /** Starts a conversation with a copy of this one's messages, files and settings, and of the agent's session. */
  async forkConversation(conversationId: string, options: IdempotentOptions = {}): Promise<Conversation> {
    return this.#storeOnce(path`/conversations/${conversationId}/fork`, options, AGENT_MS);
  }

  /**
   * What differs in a conversation's folder from where it began. If that is still `known`, it is not sent again, and
   * the answer is `known` itself. This and the next two need the hub's owner, and the agent online.
   */
  async getChanges(
    conversationId: string,
    { known, signal }: RequestSignal & { known?: Changes } = {},
  ): Promise<Changes> {
    const request = { query: { known: known?.version }, signal, heldMs: AGENT_MS };
    const answer = await this.api.request<Changes | Unchanged>(
      "GET",
      path`/conversations/${conversationId}/changes`,
      request,
    );
    return "unchanged" in answer ? (known as Changes) : answer;
  }

  /** A page of the diff of one of those files. Many calls at once take turns. */
  async getFileDiff(
    conversationId: string,
    file: { path: string; oldPath?: string },
    { cursor, signal }: Omit<PageOptions, "limit"> = {},
  ): Promise<FileDiff> {
    const request = { query: { path: file.path, oldPath: file.oldPath, cursor }, signal, heldMs: AGENT_MS };
    const route = path`/conversations/${conversationId}/changes/diff`;
    return this.#diffs.run(() => this.api.request("GET", route, request), signal);
  }

  /** The paths that best fit `typed` in an agent's folder. A host has one only for a conversation. */
  async findPaths(
    agentId: string,
    typed: string,
    { conversationId, signal }: RequestSignal & { conversationId?: string } = {},
  ): Promise<string[]> {
    const request = { query: { q: typed, conversationId }, signal, heldMs: AGENT_MS };
    return (await this.api.request<{ paths: string[] }>("GET", path`/agents/${agentId}/paths`, request)).paths;
  }

  /** Removes every message of a conversation from the store. */
  async clearConversation(conversationId: string): Promise<Conversation> {
    return this.api.request("POST", path`/conversations/${conversationId}/clear`, { body: {} });
  }

  /** Removes a conversation, with its files, shares and canvas. */
  async deleteConversation(conversationId: string): Promise<void> {
    await this.api.request("DELETE", path`/conversations/${conversationId}`);
  }

  /** A whole conversation as a document. */
  async exportConversation(conversationId: string, format: "markdown" | "json" = "markdown"): Promise<Blob> {
    return this.#download(path`/conversations/${conversationId}/export`, { query: { format }, size: Infinity });
  }

  /** Stores a prompt. It is stored once, however often the request has to be repeated. */
  async send(conversationId: string, text: string, options: SendOptions = {}): Promise<SentPrompt> {
    return this.storePrompt(conversationId, "", { ...options, text });
  }

  /** Sends a prompt in place of an earlier one. That one and all that follows it become an earlier version. */
  async edit(conversationId: string, promptId: string, text: string, options?: EditOptions): Promise<SentPrompt> {
    return this.storePrompt(conversationId, path`/${promptId}/edit`, { ...options, text });
  }

  /** An edit that keeps the text. Name the reply or its prompt. The new prompt has a new id too. */
  async regenerate(conversationId: string, messageId: string, options: RegenerateOptions = {}): Promise<SentPrompt> {
    return this.storePrompt(conversationId, path`/${messageId}/regenerate`, options);
  }

  /** The versions of a prompt's turn, oldest first. A prompt has more than one if it has `supersedes`. */
  async listVersions(
    conversationId: string,
    promptId: string,
    options?: RequestSignal,
  ): Promise<{ versions: Version[] }> {
    return this.api.request("GET", path`/conversations/${conversationId}/messages/${promptId}/versions`, options);
  }

  /** Like `listMessages`, for the messages from a prompt on, as they were when an edit superseded it. */
  async readVersion(
    conversationId: string,
    promptId: string,
    { signal, ...query }: PageOptions = {},
  ): Promise<MessagePage> {
    return this.api.request("GET", path`/conversations/${conversationId}/versions/${promptId}`, { query, signal });
  }

  /** The newest messages before a cursor, oldest first. */
  async listMessages(conversationId: string, { signal, ...query }: PageOptions = {}): Promise<MessagePage> {
    return this.api.request("GET", path`/conversations/${conversationId}/messages`, { query, signal });
  }

  /** One message, as it is stored now. */
  async getMessage(conversationId: string, messageId: string, options?: RequestSignal): Promise<Message> {
    return this.api.request("GET", path`/conversations/${conversationId}/messages/${messageId}`, options);
  }

  /** Stops a reply, or withdraws its prompt if that still waits. */
  async stop(conversationId: string, replyId: string): Promise<void> {
    const route = path`/conversations/${conversationId}/messages/${replyId}/cancel`;
    await this.api.request("POST", route, { body: {}, repeatable: true });
  }

  /** Sends a waiting prompt into the running reply. If that takes no prompts, it rejects with `not_steerable`. */
  async steer(conversationId: string, promptId: string): Promise<void> {
    const route = path`/conversations/${conversationId}/messages/${promptId}/steer`;
    await this.api.request("POST", route, { body: {}, repeatable: true });
  }

  /** Answers an approval. Only the first answer counts: a later one rejects with `approval_closed`. */
  async answerApproval(
    conversationId: string,
    replyId: string,
    approvalId: string,
    optionId: string,
    { reason }: Pick<Approval, "reason"> = {},
  ): Promise<Approval> {
    const route = path`/conversations/${conversationId}/messages/${replyId}/approvals/${approvalId}`;
    return this.api.request("POST", route, { body: { optionId, reason } });
  }

  /** Answers an approval that has `fields`. To decline it, give its one option to `answerApproval`. */
  async answerQuestion(
    conversationId: string,
    replyId: string,
    approvalId: string,
    answers: Answers,
  ): Promise<Approval> {
    const route = path`/conversations/${conversationId}/messages/${replyId}/approvals/${approvalId}`;
    return this.api.request("POST", route, { body: { answers } });
  }

  /** Stores a file with a conversation, for a prompt to name. Its media type is the blob's `type`. */
  async uploadAttachment(
    conversationId: string,
    file: Blob & { name?: string },
    { name = file.name ?? "file", signal }: RequestSignal & { name?: string } = {},
  ): Promise<Attachment> {
    const request = { body: file, query: { name }, signal };
    return this.api.request("POST", path`/conversations/${conversationId}/attachments`, request);
  }

  /** The bytes of an attachment. */
  async downloadAttachment(conversationId: string, attachmentId: string, options: DownloadOptions = {}): Promise<Blob> {
    return this.#download(path`/conversations/${conversationId}/attachments/${attachmentId}`, options);
  }

  /** Makes a link that lets anyone who has it watch this conversation. Its token is given only this once. */
  async createShare(
    conversationId: string,
    { name }: { name?: string } = {},
  ): Promise<Share & { token: string; url: string }> {
    return this.api.request("POST", path`/conversations/${conversationId}/shares`, { body: { name } });
  }

  /** The share links of a conversation that still work. */
  async listShares(conversationId: string): Promise<Share[]> {
    return (await this.api.request<{ shares: Share[] }>("GET", path`/conversations/${conversationId}/shares`)).shares;
  }

  /** Ends a share link, also for those who are watching. */
  async revokeShare(conversationId: string, shareId: string): Promise<void> {
    await this.api.request("DELETE", path`/conversations/${conversationId}/shares/${shareId}`);
  }

  protected storePrompt(
    conversationId: string,
    action: string,
    request: SendOptions & { text?: string },
  ): Promise<SentPrompt> {
    return this.#storeOnce(path`/conversations/${conversationId}/messages` + action, request);
  }

  /** Options that it does not know go to the hub, which refuses them by name. */
  #storeOnce<T>(
    route: string,
    { idempotencyKey = newIdempotencyKey(), signal, ...body }: IdempotentOptions,
    heldMs?: number,
  ): Promise<T> {
    const headers = { "idempotency-key": idempotencyKey };
    return this.api.request("POST", route, { body, headers, repeatable: true, signal, heldMs });
  }

  #download(route: string, options: DownloadOptions & { query?: Record<string, string> }): Promise<Blob> {
    return this.api.exchange("GET", route, options, (answer) => answer.blob());
  }
}
