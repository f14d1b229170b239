import type { Agent, Conversation, SentPrompt } from "../protocol/app-api.js";
import type { RealtimeEvent } from "../protocol/events.js";
import { LIMITS } from "../protocol/limits.js";
import type { Message } from "../protocol/message.js";
import type { SettingValues } from "../protocol/settings.js";
import { Api, type ApiOptions, path } from "./api.js";
import type { Canvas, OpenCanvasOptions } from "./canvas/index.js";
import { ConversationReads } from "./live/conversation-reads.js";
import { type ConversationView, LiveConversation } from "./live/conversation-view.js";
import { inboxSource } from "./live/inbox-view.js";
import {
  type AgentListSnapshot,
  agentSource,
  type ConversationListView,
  LiveAgentList,
  LiveConversationList,
} from "./live/lists.js";
import type { View } from "./live/live-view.js";
import { LiveOffer, type OfferSnapshot } from "./live/offer-view.js";
import { Realtime } from "./live/realtime.js";
import type { ReplyUpdate } from "./live/reply-reader.js";
import {
  type AgentListOptions,
  type CreateConversationOptions,
  type DownloadOptions,
  type InboxFilter,
  type RequestSignal,
  Routes,
  type SendOptions,
} from "./routes.js";
import type { OpenTerminalOptions, TerminalSession } from "./terminal/index.js";

/** The options of `createClient`. */
export type ClientOptions = ApiOptions;

/** How much a view loads at a time. */
export interface ViewOptions {
  /** Default: the hub's own. */
  pageSize?: number;
}

/** How a conversation's view loads. */
export interface ConversationViewOptions extends ViewOptions {
  /**
   * Loads nothing large until it is asked for, so that a slow link shows the newest words at once. A large part is then
   * a summary, and a long message may lack its beginning. Default: false.
   */
  abridged?: boolean;
}

/** An app's way to a hub. It opens no connection until it is used. */
export function createClient(options: ClientOptions): Client {
  return new Client(new Api(options));
}

/** Requests and live views. The views share one socket, and show this client's own changes without waiting for it. */
export class Client extends Routes {
  readonly #realtime = new Realtime(this.api);

  /** A view of one conversation's messages. It is live while it has a subscriber. */
  watchConversation(conversationId: string, { pageSize, abridged }: ConversationViewOptions = {}): ConversationView {
    return new LiveConversation(new ConversationReads(this.api, conversationId, abridged), this.#realtime, pageSize);
  }

  /** The whole parts of a message at these indexes, as they are now. One that it does not have is `null`. */
  async getParts(
    conversationId: string,
    messageId: string,
    indexes: number[],
    options: DownloadOptions = {},
  ): Promise<unknown[]> {
    const route = path`/conversations/${conversationId}/messages/${messageId}/parts`;
    const parts: unknown[] = [];
    while (parts.length < indexes.length) {
      const query = { indexes: indexes.slice(parts.length, parts.length + LIMITS.pageSize).join() };
      parts.push(...(await this.api.request<{ parts: unknown[] }>("GET", route, { ...options, query })).parts);
    }
    return parts;
  }

  /** The whole body of a message, without loading its large parts. */
  async getBody(conversationId: string, messageId: string): Promise<string> {
    return (await new ConversationReads(this.api, conversationId).end(messageId, 2 ** 40)).body;
  }

  /** A view of one agent's conversations. It is live while it has a subscriber. */
  watchConversations(agentId: string, { pageSize }: ViewOptions = {}): ConversationListView {
    return new LiveConversationList(agentSource(this, agentId, pageSize), this.#realtime);
  }

  /** A view of the caller's own conversations with all agents, in the order of `listInbox`. It loads all that wait. */
  watchInbox({ pageSize, ...filter }: InboxFilter & ViewOptions = {}): ConversationListView {
    return new LiveConversationList(inboxSource(this, filter, pageSize), this.#realtime);
  }

  /** A view of the agents and of who is online. It is live while it has a subscriber. */
  watchAgents({ includeRevoked = false }: AgentListOptions = {}): View<AgentListSnapshot> {
    return new LiveAgentList(this, this.#realtime, includeRevoked);
  }

  /** A view of a conversation's settings and commands. It is live while it has a subscriber. */
  watchOffer(conversationId: string): View<OfferSnapshot> {
    return new LiveOffer(this, this.#realtime, { conversationId });
  }

  /** The same for a new conversation with an agent. */
  watchAgentOffer(agentId: string): View<OfferSnapshot> {
    return new LiveOffer(this, this.#realtime, { agentId });
  }

  /** Tells one reply from its start to its end, through lost connections and restarts. Leaving it is not Stop. */
  followReply(conversationId: string, replyId: string, options?: RequestSignal): AsyncGenerator<ReplyUpdate, void> {
    return this.watchConversation(conversationId, { pageSize: 1 }).followReply(replyId, options);
  }

  /** Waits for the message with which an agent answers a prompt for which `send` gave no `replyId`. */
  async awaitAnswer(conversationId: string, requestId: string, options?: RequestSignal): Promise<Message> {
    const prompt = await this.getMessage(conversationId, requestId, options);
    return new LiveConversation(new ConversationReads(this.api, conversationId), this.#realtime, 2).awaitAnswer(
      prompt,
      options,
    );
  }

  /** Joins a canvas. A conversation's canvas has the conversation's id. Its code is loaded at the first call. */
  async openCanvas(options: OpenCanvasOptions): Promise<Canvas> {
    const { openCanvas } = await import("./canvas/open-canvas.js");
    return openCanvas(this.api, options);
  }

  /** Opens an agent's shared terminal, to watch or to control. Its code is loaded at the first call. */
  async openTerminal(options: OpenTerminalOptions): Promise<TerminalSession> {
    const { openTerminal } = await import("./terminal/open-terminal.js");
    return openTerminal(this.api, options);
  }

  /** Tries the socket again now, and checks every view. A browser does so by itself when its page or network is back. */
  reconnect(): void {
    this.#realtime.reconnect();
  }

  /** Ends every view. A client whose views have no subscribers holds nothing open, and need not be closed. */
  close(): void {
    this.#realtime.close();
  }

  protected override async storePrompt(
    conversationId: string,
    action: string,
    request: SendOptions,
  ): Promise<SentPrompt> {
    const sent = await super.storePrompt(conversationId, action, request);
    for (const view of this.#realtime.listenersOf(conversationId)) view.expect?.(sent.replyId ?? sent.requestId);
    return sent;
  }

  override async addAgent(agent: { name: string; publicKey?: string }): Promise<Agent & { enrollToken?: string }> {
    const added = await super.addAgent(agent);
    // An agent has no version by which a list could tell that this answer is older than an event.
    for (const list of this.#realtime.listenersOf()) list.check();
    return added;
  }

  override async revokeAgent(agentId: string): Promise<void> {
    await super.revokeAgent(agentId);
    this.#tell({ type: "agent.revoked", data: { agentId } });
  }

  override async createConversation(agentId: string, options?: CreateConversationOptions): Promise<Conversation> {
    return this.#show(await super.createConversation(agentId, options));
  }

  override async renameConversation(conversationId: string, title: string): Promise<Conversation> {
    return this.#show(await super.renameConversation(conversationId, title));
  }

  override async markRead(...request: Parameters<Routes["markRead"]>): Promise<Conversation> {
    return this.#show(await super.markRead(...request));
  }

  override async archiveConversation(conversationId: string, archived?: boolean): Promise<Conversation> {
    return this.#show(await super.archiveConversation(conversationId, archived));
  }

  override async chooseSettings(conversationId: string, values: SettingValues): Promise<Conversation> {
    return this.#show(await super.chooseSettings(conversationId, values));
  }

  override async continueSession(...request: Parameters<Routes["continueSession"]>): Promise<Conversation> {
    return this.#show(await super.continueSession(...request));
  }

  override async forkConversation(...request: Parameters<Routes["forkConversation"]>): Promise<Conversation> {
    return this.#show(await super.forkConversation(...request));
  }

  override async clearConversation(conversationId: string): Promise<Conversation> {
    return this.#show(await super.clearConversation(conversationId));
  }

  override async deleteConversation(conversationId: string): Promise<void> {
    await super.deleteConversation(conversationId);
    // Views go by the conversation's id alone.
    this.#tell({ type: "conversation.deleted", data: { conversationId, agentId: "" } }, conversationId);
  }

  #show(conversation: Conversation): Conversation {
    this.#tell({ type: "conversation.updated", data: { conversation } }, conversation.id);
    return conversation;
  }

  #tell(event: RealtimeEvent, conversationId?: string): void {
    for (const list of this.#realtime.listenersOf()) list.hear(event);
    if (conversationId) for (const view of this.#realtime.listenersOf(conversationId)) view.hear(event);
  }
}
