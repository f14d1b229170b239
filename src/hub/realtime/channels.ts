// What each realtime channel carries, and who may hear it.

import { once } from "node:events";
import { Refusal } from "../../protocol/errors.js";
import { agentChannel, CONVERSATION_CHANNEL_PREFIX, type RealtimeEvent, userChannel } from "../../protocol/events.js";
import type { CredentialKind } from "../access/credentials.js";
import { conversationFor, type Person, reachesAgent } from "../access/person.js";
import type { Subscription } from "../bus/bus.js";
import { unansweredPrompts } from "../chat/prompts.js";
import { wholeMessageEvent } from "../chat/views.js";
import type { Core } from "../core.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { Lease } from "../records/agents.js";
import { AGENT_CHANGED, liveAgents } from "../records/agents.js";
import { channelDelivery } from "./centrifuge-frames.js";
import type { Fanout } from "./fanout.js";
import type { Outlet } from "./outlet.js";

/** Who holds a realtime token. */
export type Listener = { lease: Lease } | { person: Person; compact: boolean };

export const REALTIME_TOKEN: CredentialKind<Listener> = { name: "realtime token" };

/** Makes an outlet hear a channel. Checks come before it, so that the caller can answer and join in one step. */
export type Join = (outlet: Outlet) => Subscription;

export const personalChannel = (listener: Listener): string =>
  "lease" in listener ? agentChannel(listener.lease.agentId) : userChannel(listener.person.userId);

export class Channels {
  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
    private readonly fanout: Fanout,
  ) {}

  /** The channel that the hub subscribes a connection to. */
  async personal(listener: Listener): Promise<Join> {
    if ("lease" in listener) return this.forAgent(listener.lease);
    const { person, compact } = listener;
    if (!person.conversationId) return this.forPerson(person, compact);
    const { agentId, id } = await conversationFor(this.core.store, person, person.conversationId, "watch");
    const delivery = channelDelivery(personalChannel(listener), compact ? "outline" : "plain");
    return (outlet) => this.fanout.join(agentId, { by: "conversation", id }, delivery, outlet);
  }

  /** A channel that a client asks for. */
  async requested(listener: Listener, channel: string): Promise<Join> {
    if ("lease" in listener || !channel.startsWith(CONVERSATION_CHANNEL_PREFIX)) {
      throw new Refusal("forbidden", "this is not a conversation's channel");
    }
    const named = channel.slice(CONVERSATION_CHANNEL_PREFIX.length);
    const { agentId, id } = await conversationFor(this.core.store, listener.person, named, "watch");
    const delivery = channelDelivery(channel, listener.compact ? "compact" : "plain");
    return (outlet) => this.fanout.join(agentId, { by: "conversation", id }, delivery, outlet);
  }

  private async forAgent(lease: Lease): Promise<Join> {
    await this.ledgers.run("read", lease, () => {});
    const delivery = channelDelivery(agentChannel(lease.agentId), "plain");
    return (outlet) => {
      const seat = this.fanout.join(lease.agentId, { by: "agent" }, delivery, outlet);
      const repeatUnanswered = async (): Promise<void> => {
        for (const { conversationId, id } of await this.ledgers.run("read", lease, unansweredPrompts)) {
          if (outlet.stream.writableNeedDrain) await once(outlet.stream, "drain");
          const prompt = await this.ledgers.run("read", lease, (agentState) => agentState.message(conversationId, id));
          if (prompt?.clearId === null)
            outlet.write(delivery.encode([{ json: wholeMessageEvent(prompt, true), version: 0 }]));
        }
      };
      seat.ready.then(repeatUnanswered).catch(() => outlet.drop("gap"));
      return seat;
    };
  }

  private async forPerson(person: Person, compact: boolean): Promise<Join> {
    const { store, bus } = this.core;
    const reached = person.owner ? (await store.read(liveAgents({}))).map(({ id }) => id) : person.agentIds;
    const delivery = channelDelivery(userChannel(person.userId), compact ? "outline" : "plain");
    const interest = person.owner ? ({ by: "anyone" } as const) : ({ by: "owner", id: person.userId } as const);
    return (outlet) => {
      const seats = new Map<string, Subscription>();
      const follow = (agentId: string): void => {
        if (!person.scopes.includes("chat") || seats.has(agentId)) return;
        seats.set(agentId, this.fanout.join(agentId, interest, delivery, outlet));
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
          if (compact) outlet.write(delivery.encode([{ json: JSON.stringify(event), version: 0 }]));
        },
        () => outlet.drop("gap"),
      );
      return {
        ready: Promise.all([agents, ...seats.values()].map(({ ready }) => ready)).then(() => {}),
        close() {
          for (const subscription of [agents, ...seats.values()]) subscription.close();
        },
      };
    };
  }
}
