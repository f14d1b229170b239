// What each realtime channel carries, and who may hear it.

import { Refusal } from "../../protocol/errors.js";
import {
  ABRIDGED_CHANNEL_PREFIX,
  agentChannel,
  CONVERSATION_CHANNEL_PREFIX,
  type RealtimeEvent,
  userChannel,
} from "../../protocol/events.js";
import { listAgents } from "../access/agent-list.js";
import type { CredentialKind } from "../access/credentials.js";
import { conversationFor, type Person, reachesAgent } from "../access/person.js";
import type { Subscription } from "../bus/bus.js";
import { unansweredPrompts } from "../chat/prompts.js";
import { wholeMessageEvent } from "../chat/views.js";
import type { Core } from "../core.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { AGENT_CHANGED } from "../records/agents.js";
import type { Lease } from "../records/leases.js";
import { TextReader } from "../storage/long-text.js";
import { channelFormat } from "./centrifuge-frames.js";
import type { Fanout } from "./fanout.js";
import { formatFor } from "./share-format.js";
import type { ViewerStream } from "./viewer-stream.js";

/** Who holds a realtime token. */
export type Subscriber = { lease: Lease } | { person: Person; compact: boolean };

export const REALTIME_TOKEN: CredentialKind<Subscriber> = { name: "realtime token" };

/** Subscribes a viewer to a channel. It is synchronous: access has been checked by the time that it is handed out. */
export type Join = (viewer: ViewerStream) => Subscription;

export const personalChannel = (subscriber: Subscriber): string =>
  "lease" in subscriber ? agentChannel(subscriber.lease.agentId) : userChannel(subscriber.person.userId);

export class Channels {
  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
    private readonly fanout: Fanout,
  ) {}

  /** The channel that the hub subscribes a connection to. */
  async personal(subscriber: Subscriber): Promise<Join> {
    if ("lease" in subscriber) return this.forAgent(subscriber.lease);
    const { person, compact } = subscriber;
    if (!person.conversationId) return this.forPerson(person, compact);
    const { agentId, id } = await conversationFor(this.core.store, person, person.conversationId, "watch");
    const format = formatFor(person, channelFormat(personalChannel(subscriber), compact ? "outline" : "plain"));
    return (viewer) => this.fanout.join(agentId, `conversation ${id}`, format, viewer);
  }

  /** A channel that a client asks for. */
  async requested(subscriber: Subscriber, channel: string): Promise<Join> {
    const prefix = [CONVERSATION_CHANNEL_PREFIX, ABRIDGED_CHANNEL_PREFIX].find((each) => channel.startsWith(each));
    if ("lease" in subscriber || !prefix) {
      throw new Refusal("forbidden", "this is not a conversation's channel");
    }
    const named = channel.slice(prefix.length);
    const { agentId, id } = await conversationFor(this.core.store, subscriber.person, named, "watch");
    const detail = prefix === ABRIDGED_CHANNEL_PREFIX ? "abridged" : subscriber.compact ? "compact" : "plain";
    const format = formatFor(subscriber.person, channelFormat(channel, detail));
    return (viewer) => this.fanout.join(agentId, `conversation ${id}`, format, viewer);
  }

  private async forAgent(lease: Lease): Promise<Join> {
    await this.ledgers.run("read", lease, () => {});
    const format = channelFormat(agentChannel(lease.agentId), "plain");
    return (viewer) => {
      const subscription = this.fanout.join(lease.agentId, "agent", format, viewer);
      const repeatUnanswered = async (): Promise<void> => {
        for (const { conversationId, id } of await this.ledgers.run("read", lease, unansweredPrompts)) {
          await viewer.outbox.drained();
          const prompt = await this.ledgers.run("read", lease, (agentState) => agentState.message(conversationId, id));
          if (prompt?.clearId !== null) continue;
          const json = await new TextReader(this.core.store).string(wholeMessageEvent(prompt, true));
          viewer.write(format.encode([{ json, version: 0 }]));
        }
      };
      subscription.ready.then(repeatUnanswered).catch(() => viewer.drop("gap"));
      return subscription;
    };
  }

  private async forPerson(person: Person, compact: boolean): Promise<Join> {
    const { store, bus } = this.core;
    const reached = person.owner
      ? (await listAgents(store, person, { includeRevoked: true })).map(({ id }) => id)
      : person.agentIds;
    const format = channelFormat(userChannel(person.userId), compact ? "outline" : "plain");
    const interest = person.owner ? "anyone" : (`owner ${person.userId}` as const);
    return (viewer) => {
      const followed = new Map<string, Subscription>();
      const follow = (agentId: string): void => {
        if (!person.scopes.includes("chat") || followed.has(agentId)) return;
        followed.set(agentId, this.fanout.join(agentId, interest, format, viewer));
      };
      for (const agentId of reached) follow(agentId);
      const agents = bus.subscribe(
        AGENT_CHANGED,
        ({ agent, revoked }) => {
          if (!reachesAgent(person, agent.id)) return;
          follow(agent.id);
          const event: RealtimeEvent = revoked
            ? { type: "agent.revoked", data: { agentId: agent.id } }
            : { type: "agent.updated", data: { agent } };
          if (compact) viewer.write(format.encode([{ json: JSON.stringify(event), version: 0 }]));
        },
        () => viewer.drop("gap"),
      );
      return {
        ready: Promise.all([agents, ...followed.values()].map(({ ready }) => ready)).then(() => {}),
        close() {
          for (const subscription of [agents, ...followed.values()]) subscription.close();
        },
      };
    };
  }
}
