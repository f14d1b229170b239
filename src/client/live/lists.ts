// The live lists: agents, and one agent's conversations.

import type { Agent, Conversation } from "../../protocol/app-api.js";
import type { RealtimeEvent } from "../../protocol/events.js";
import type { Routes } from "../routes.js";
import { type Effect, LiveView, type View, type ViewState } from "./live-view.js";
import type { Realtime } from "./realtime.js";
import { newerOf } from "./transcript.js";

/** The agents that a credential can reach, by name. */
export interface AgentListSnapshot extends ViewState {
  agents: readonly Agent[];
}

/** The loaded conversations of one agent, the most recently active first. */
export interface ConversationListSnapshot extends ViewState {
  conversations: readonly Conversation[];
  hasMore: boolean;
}

/** A live list of one agent's conversations. */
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

export class LiveConversationList extends LiveView<ConversationList> implements ConversationListView {
  readonly #routes: Routes;
  readonly #agentId: string;
  readonly #pageSize?: number;
  #conversations = new Map<string, Conversation>();
  /** So that a late event or page cannot bring one back. */
  readonly #deleted = new Set<string>();
  #cursor?: string;
  #pages = 1;

  constructor(routes: Routes, realtime: Realtime, agentId: string, pageSize?: number) {
    super(realtime);
    this.#routes = routes;
    this.#agentId = agentId;
    this.#pageSize = pageSize;
  }

  readonly loadMore = (): Promise<void> =>
    this.fetch(async (signal) => {
      if (this.#cursor === undefined) return;
      const page = await this.#routes.listConversations(this.#agentId, this.#query(this.#cursor, signal));
      for (const conversation of page.conversations) this.#put(conversation);
      this.#cursor = page.nextCursor;
      this.#pages++;
    });

  /** Reads as many pages as are shown, since any of their conversations may have been deleted. */
  protected async refresh(signal: AbortSignal): Promise<void> {
    const fresh: Conversation[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages === 0 || (pages < this.#pages && cursor !== undefined); pages++) {
      const page = await this.#routes.listConversations(this.#agentId, this.#query(cursor, signal));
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
    if (type === "conversation.updated" && data.conversation.agentId === this.#agentId) {
      this.#put(data.conversation);
    } else if (type === "conversation.deleted" && this.#conversations.delete(data.conversationId)) {
      this.#deleted.add(data.conversationId);
    } else return "none";
    return "changed";
  }

  protected data(): ConversationList {
    const byActivity = (a: Conversation, b: Conversation): number =>
      Date.parse(b.lastActivityAt) - Date.parse(a.lastActivityAt);
    return { conversations: [...this.#conversations.values()].sort(byActivity), hasMore: this.#cursor !== undefined };
  }

  #put(conversation: Conversation): void {
    const { id } = conversation;
    if (!this.#deleted.has(id)) this.#conversations.set(id, newerOf(this.#conversations.get(id), conversation));
  }

  #query(cursor: string | undefined, signal: AbortSignal): { cursor?: string; limit?: number; signal: AbortSignal } {
    return { cursor, limit: this.#pageSize, signal };
  }
}
