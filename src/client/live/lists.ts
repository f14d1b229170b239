// The live lists: of agents, and of conversations.

import type { Agent, Conversation, ConversationPage } from "../../protocol/app-api.js";
import type { RealtimeEvent } from "../../protocol/events.js";
import type { Routes } from "../routes.js";
import { type Effect, LiveView, type View, type ViewState } from "./live-view.js";
import type { Realtime } from "./realtime.js";
import { newerOf } from "./transcript.js";

/** The agents that a credential can reach, by name. */
export interface AgentListSnapshot extends ViewState {
  agents: readonly Agent[];
}

/** The conversations that a list has loaded, in its order. */
export interface ConversationListSnapshot extends ViewState {
  conversations: readonly Conversation[];
  hasMore: boolean;
}

/** A live list of conversations. */
export interface ConversationListView extends View<ConversationListSnapshot> {
  /** Adds the next page of less recent conversations. */
  loadMore(): Promise<void>;
}

export class LiveAgentList extends LiveView<{ agents: Agent[] }> {
  readonly #routes: Routes;
  readonly #includeRevoked: boolean;
  #agents = new Map<string, Agent>();

  constructor(routes: Routes, realtime: Realtime, includeRevoked: boolean) {
    super(realtime);
    this.#routes = routes;
    this.#includeRevoked = includeRevoked;
  }

  protected async refresh(signal: AbortSignal): Promise<void> {
    const agents = await this.#routes.listAgents({ includeRevoked: this.#includeRevoked, signal });
    this.#agents = new Map(agents.map((agent) => [agent.id, agent]));
  }

  protected apply({ type, data }: RealtimeEvent): Effect {
    // Only the hub knows whether a revoked agent has conversations left, and so whether it stays in the list.
    if (type === "agent.revoked" && this.#includeRevoked) return "gap";
    if (type === "conversation.deleted" && [...this.#agents.values()].some(({ revoked }) => revoked)) return "gap";
    if (type === "agent.updated" && !this.#agents.get(data.agent.id)?.revoked)
      this.#agents.set(data.agent.id, data.agent);
    else if (type === "agent.revoked") this.#agents.delete(data.agentId);
    else return "none";
    return "changed";
  }

  protected data(): { agents: Agent[] } {
    return { agents: [...this.#agents.values()].sort((a, b) => a.name.localeCompare(b.name)) };
  }
}

type ConversationList = Omit<ConversationListSnapshot, keyof ViewState>;

/** Which conversations a list holds, and where it reads them. */
export interface ConversationSource {
  read(cursor: string | undefined, signal: AbortSignal): Promise<ConversationPage>;
  holds(conversation: Conversation): boolean;
  order(a: Conversation, b: Conversation): number;
  /** Whether a page that ends with this conversation is never the last that is loaded. */
  needsNextPage?(last: Conversation): boolean;
}

export const byActivity = (a: Conversation, b: Conversation): number =>
  Date.parse(b.lastActivityAt) - Date.parse(a.lastActivityAt);

export const agentSource = (routes: Routes, agentId: string, limit?: number): ConversationSource => ({
  read: (cursor, signal) => routes.listConversations(agentId, { cursor, limit, signal }),
  holds: (conversation) => conversation.agentId === agentId,
  order: byActivity,
});

export class LiveConversationList extends LiveView<ConversationList> implements ConversationListView {
  readonly #source: ConversationSource;
  /** It keeps those that have left the list, so that a late event or page cannot bring them back. */
  #conversations = new Map<string, Conversation>();
  /** So that a late event or page cannot bring one back. */
  readonly #deleted = new Set<string>();
  #cursor?: string;
  #pages = 1;

  constructor(source: ConversationSource, realtime: Realtime) {
    super(realtime);
    this.#source = source;
  }

  readonly loadMore = (): Promise<void> =>
    this.fetch(async (signal) => {
      if (this.#cursor === undefined) return;
      const page = await this.#source.read(this.#cursor, signal);
      for (const conversation of page.conversations) this.#put(conversation);
      this.#cursor = page.nextCursor;
      this.#pages++;
    });

  /** Reads as many pages as are shown, since any of their conversations may have been deleted. */
  protected async refresh(signal: AbortSignal): Promise<void> {
    const fresh: Conversation[] = [];
    let cursor: string | undefined;
    const needsMore = (pages: number): boolean =>
      cursor !== undefined &&
      (pages < this.#pages || this.#source.needsNextPage?.(fresh.at(-1) as Conversation) === true);
    for (let pages = 0; pages === 0 || needsMore(pages); pages++) {
      const page = await this.#source.read(cursor, signal);
      fresh.push(...page.conversations);
      cursor = page.nextCursor;
    }
    const known = this.#conversations;
    this.#conversations = new Map();
    // Even one that is older, or was deleted: a backup may have been restored. What has happened since is heard again.
    for (const conversation of fresh) {
      const old = known.get(conversation.id);
      this.#deleted.delete(conversation.id);
      this.#put(old && JSON.stringify(old) === JSON.stringify(conversation) ? old : conversation);
    }
    this.#cursor = cursor;
  }

  protected apply({ type, data }: RealtimeEvent): Effect {
    if (type === "conversation.updated") {
      if (!this.#source.holds(data.conversation) && !this.#conversations.has(data.conversation.id)) return "none";
      this.#put(data.conversation);
    } else if (type === "conversation.deleted" && this.#conversations.delete(data.conversationId)) {
      this.#deleted.add(data.conversationId);
    } else return "none";
    return "changed";
  }

  protected data(): ConversationList {
    const { holds, order } = this.#source;
    return {
      conversations: [...this.#conversations.values()].filter(holds).sort(order),
      hasMore: this.#cursor !== undefined,
    };
  }

  #put(conversation: Conversation): void {
    const { id } = conversation;
    if (!this.#deleted.has(id)) this.#conversations.set(id, newerOf(this.#conversations.get(id), conversation));
  }
}
