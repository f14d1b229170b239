// From the bus to viewers: one feed for each agent, and each detail, that anyone on this node is listening to.

import type { Subscription } from "../bus/bus.js";
import { sharedMessage, wholeMessageEvent } from "../chat/views.js";
import type { Core } from "../core.js";
import { type ChatEvent, chatEvents } from "../ledger/events.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { abridgeEvent } from "./abridged-events.js";
import { type Detail, type EventFormat, type FetchWhole, ViewerGroup } from "./viewer-group.js";
import type { ViewerStream } from "./viewer-stream.js";

/** Which of an agent's events a viewer gets: one conversation's, one person's, everyone's, or the agent's own. */
type Interest = `conversation ${string}` | `owner ${string}` | "anyone" | "agent";

const KINDS: Record<Detail, ChatEvent["kind"][]> = {
  compact: ["message", "patch", "conversation", "activity"],
  abridged: ["message", "patch", "conversation", "activity"],
  plain: ["message", "patch", "conversation", "operation"],
  outline: ["conversation", "activity"],
};

function interestsIn({ to, conversationId, ownerId }: ChatEvent): Interest[] {
  const interests: Interest[] = to === "agent" ? [] : [`conversation ${conversationId}`, `owner ${ownerId}`, "anyone"];
  if (to !== "people") interests.push("agent");
  return interests;
}

interface Feed {
  subscription: Subscription;
  /** By interest, and then by the name of their format. */
  groups: Map<Interest, Map<string, ViewerGroup>>;
}

export class Fanout {
  private readonly feeds = new Map<string, Feed>();
  private readonly due: ViewerGroup[] = [];

  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
  ) {}

  join(
    agentId: string,
    interest: Interest,
    format: EventFormat,
    viewer: ViewerStream,
  ): Subscription & { group: ViewerGroup } {
    const key = `${format.detail} ${agentId}`;
    const feed = this.feeds.get(key) ?? this.openFeed(agentId, format.detail);
    const byName = feed.groups.get(interest) ?? new Map<string, ViewerGroup>();
    const group =
      byName.get(format.name) ??
      new ViewerGroup(format, (...ids) => this.fetchWhole(format, agentId, ...ids), this.core.store);
    this.feeds.set(key, feed);
    feed.groups.set(interest, byName.set(format.name, group));
    group.viewers.add(viewer);
    return {
      group,
      ready: feed.subscription.ready,
      close: () => {
        if (!group.viewers.delete(viewer) || group.viewers.size > 0) return;
        byName.delete(format.name);
        if (byName.size === 0) feed.groups.delete(interest);
        if (feed.groups.size > 0) return;
        feed.subscription.close();
        this.feeds.delete(key);
      },
    };
  }

  private openFeed(agentId: string, detail: Detail): Feed {
    const groups: Feed["groups"] = new Map();
    const inDetail = (event: ChatEvent): ChatEvent => (detail === "abridged" ? abridgeEvent(event) : event);
    const onEvents = (events: ChatEvent[]): void => {
      for (const event of events) {
        if (!KINDS[detail].includes(event.kind)) continue;
        let sent: ChatEvent | undefined;
        for (const interest of interestsIn(event)) {
          for (const group of groups.get(interest)?.values() ?? []) {
            sent ??= inDetail(event);
            const { sharedJson } = event;
            this.queue(sharedJson && group.format.isShared ? inDetail({ ...event, json: sharedJson }) : sent, group);
          }
        }
      }
    };
    const onGap = (): void => {
      for (const group of [...groups.values()].flatMap((byName) => [...byName.values()])) group.drop("gap");
    };
    return { groups, subscription: this.core.bus.subscribe(chatEvents(agentId), onEvents, onGap) };
  }

  /** Events go out once the agent has its answer. Those that come while the hub is busy share a write. */
  private queue(event: ChatEvent, group: ViewerGroup): void {
    group.add(event);
    if (this.due.push(group) > 1) return;
    setImmediate(() => {
      for (const due of this.due.splice(0)) due.flush();
    });
  }

  private fetchWhole(
    { isShared }: EventFormat,
    agentId: string,
    conversationId: string,
    id: string,
  ): ReturnType<FetchWhole> {
    return this.ledgers.run("read", agentId, async (agentState) => {
      const message = await agentState.message(conversationId, id);
      if (message?.clearId !== null) return undefined;
      return { json: wholeMessageEvent(isShared ? sharedMessage(message) : message), revision: message.revision };
    });
  }
}
