import type { Conversation } from "../../protocol/app-api.js";
import type { RealtimeEvent } from "../../protocol/events.js";
import { type Offer, withChoices } from "../../protocol/settings.js";
import type { Routes } from "../routes.js";
import { type Effect, LiveView, type ViewState } from "./live-view.js";
import type { Realtime } from "./realtime.js";
import { newerOf } from "./transcript.js";

/** The settings, with their current values, and the commands. */
export interface OfferSnapshot extends ViewState, Offer {}

/** The lists may be long, so they are fetched only when the agent has changed them. Values come with the conversation. */
export class LiveOffer extends LiveView<Offer> {
  readonly #routes: Routes;
  readonly #of: { agentId: string } | { conversationId: string };
  #offer: Offer = { settings: [], commands: [] };
  #conversation?: Conversation;
  #fetchedVersion = 0;

  constructor(routes: Routes, realtime: Realtime, of: { agentId: string } | { conversationId: string }) {
    super(realtime);
    this.#routes = routes;
    this.#of = of;
  }

  protected async refresh(signal: AbortSignal): Promise<void> {
    const of = this.#of;
    if ("agentId" in of) {
      this.#offer = await this.#routes.getAgentOffer(of.agentId, { signal });
      return;
    }
    // In this order, the lists are no older than the version that is noted for them.
    const conversation = await this.#routes.getConversation(of.conversationId, { signal });
    this.#offer = await this.#routes.getOffer(of.conversationId, { signal });
    this.#fetchedVersion = conversation.offerVersion ?? 0;
    this.#conversation = conversation;
  }

  protected apply({ type, data }: RealtimeEvent): Effect {
    const of = this.#of;
    if (type === "agent.updated") {
      const agentId = "agentId" in of ? of.agentId : this.#conversation?.agentId;
      return data.agent.id === agentId ? "gap" : "none";
    }
    if (type !== "conversation.updated" || "agentId" in of || data.conversation.id !== of.conversationId) return "none";
    const before = this.#conversation;
    this.#conversation = newerOf(before, data.conversation);
    if ((this.#conversation.offerVersion ?? 0) > this.#fetchedVersion) return "gap";
    return JSON.stringify(before?.settings) === JSON.stringify(this.#conversation.settings) ? "none" : "changed";
  }

  protected data(): Offer {
    return { ...this.#offer, settings: withChoices(this.#offer.settings, this.#conversation?.settings) };
  }
}
