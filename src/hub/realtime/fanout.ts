// From the bus to viewers: one feed for each agent, and each detail, that anyone on this node is listening to.

import type { Bus, Subscription } from "../bus/bus.js";
import { wholeMessageEvent } from "../chat/views.js";
import { type ChatEvent, chatEvents } from "../ledger/events.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { Audience, type Delivery, type Detail, type FetchWhole } from "./audience.js";
import type { Outlet } from "./outlet.js";

/** Which of an agent's events a viewer hears: one conversation's, one person's, everyone's, or the agent's own. */
export type Interest = { by: "conversation" | "owner"; id: string } | { by: "anyone" | "agent"; id?: undefined };

/** A viewer's place in an audience. */
export interface Seat extends Subscription {
  audience: Audience;
}

const HEARS: Record<Detail, ChatEvent["kind"][]> = {
  compact: ["message", "patch", "conversation", "activity"],
  plain: ["message", "patch", "conversation", "operation"],
  outline: ["conversation", "activity"],
};

interface Feed {
  subscription: Subscription;
  /** By the interest's kind, then its id, then the delivery's name. */
  audiences: Record<Interest["by"], Map<string | undefined, Map<string, Audience>>>;
}

export class Fanout {
  private readonly feeds = new Map<string, Feed>();
  private readonly due: Audience[] = [];

  constructor(
    private readonly bus: Bus,
    private readonly ledgers: Ledgers,
  ) {}

  join(agentId: string, { by, id }: Interest, delivery: Delivery, outlet: Outlet): Seat {
    const { detail, name } = delivery;
    const key = `${detail} ${agentId}`;
    const feed = this.feeds.get(key) ?? this.openFeed(agentId, detail);
    this.feeds.set(key, feed);
    const group = feed.audiences[by].get(id) ?? new Map<string, Audience>();
    const audience = group.get(name) ?? new Audience(delivery, (...ids) => this.fetchWhole(agentId, ...ids));
    feed.audiences[by].set(id, group.set(name, audience));
    audience.viewers.add(outlet);
    return {
      audience,
      ready: feed.subscription.ready,
      close: () => {
        if (!audience.viewers.delete(outlet) || audience.viewers.size > 0) return;
        group.delete(name);
        if (group.size === 0) feed.audiences[by].delete(id);
        if (Object.values(feed.audiences).some(({ size }) => size > 0)) return;
        feed.subscription.close();
        this.feeds.delete(key);
      },
    };
  }

  private openFeed(agentId: string, detail: Detail): Feed {
    const audiences: Feed["audiences"] = {
      conversation: new Map(),
      owner: new Map(),
      anyone: new Map(),
      agent: new Map(),
    };
    const onEvents = (events: ChatEvent[]): void => {
      for (const event of events) {
        if (!HEARS[detail].includes(event.kind)) continue;
        if (event.to !== "people") this.offer(event, audiences.agent.get(undefined));
        if (event.to === "agent") continue;
        this.offer(event, audiences.conversation.get(event.conversationId));
        this.offer(event, audiences.owner.get(event.ownerId));
        this.offer(event, audiences.anyone.get(undefined));
      }
    };
    const onGap = (): void => {
      const groups = Object.values(audiences).flatMap((byId) => [...byId.values()]);
      for (const audience of groups.flatMap((group) => [...group.values()])) audience.drop("gap");
    };
    return { audiences, subscription: this.bus.subscribe(chatEvents(agentId), onEvents, onGap) };
  }

  private offer(event: ChatEvent, group: Map<string, Audience> | undefined): void {
    if (!group) return;
    for (const audience of group.values()) {
      audience.add(event);
      // Writers are answered first, so they prepare their next batch while this one goes out.
      if (this.due.push(audience) === 1) setImmediate(this.flush);
    }
  }

  private readonly flush = (): void => {
    for (const audience of this.due.splice(0)) audience.flush();
  };

  private fetchWhole(agentId: string, conversationId: string, id: string): ReturnType<FetchWhole> {
    return this.ledgers.run("read", agentId, async (agentState) => {
      const message = await agentState.message(conversationId, id);
      return message?.clearId === null ? { json: wholeMessageEvent(message), revision: message.revision } : undefined;
    });
  }
}
