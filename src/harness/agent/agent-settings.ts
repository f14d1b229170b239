// What an agent offers, and the settings of the conversations that it has heard of.

import { type DeliveryParams, FEATURES, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import {
  type Command,
  type ConversationUpdate,
  type Offer,
  type Setting,
  type SettingValues,
  type VersionedValues,
  valuesOf,
} from "../../protocol/settings.js";
import { hasCode } from "../http/errors.js";
import { LEASE_ENDED, onLeaseChange } from "../lease/authority.js";
import type { HeldLease } from "../lease/hold-lease.js";
import type { AgentCall } from "./agent-calls.js";
import { ConversationSettings } from "./conversation-settings.js";

const REMEMBERED_CONVERSATIONS = 10_000;

/** A conversation in which someone has changed a setting. */
export interface ChangedSettings {
  conversationId: string;
  /** The value of every setting. */
  settings: SettingValues;
}

/** The options of `serveAgent` for settings and commands. */
export interface SettingsOptions {
  /** What people can choose for a conversation, also before its first prompt. */
  settings?: Setting[];
  /** The slash commands that apps offer. */
  commands?: Command[];
  /** Hears of a change at once, also while the conversation's reply is being written. Every prompt has the values too. */
  onSettings?(changed: ChangedSettings): unknown;
}

/** What a handler has of its conversation's settings. */
export interface SettingsContext {
  /** The value of each of the conversation's settings, by its id. The object stays current while the handler runs. */
  settings: Readonly<SettingValues>;
  /**
   * Reports the conversation's usage, its own settings and commands, or values that the agent has changed. It need not
   * be awaited, and still works after the handler has returned.
   */
  updateConversation(update: ConversationUpdate): Promise<void>;
}

export interface RunSettings extends SettingsContext {
  /** Resolves when the hub has answered every update so far. */
  settled(): Promise<void> | undefined;
}

export const makesOffer = ({ settings, commands }: SettingsOptions): boolean => Boolean(settings ?? commands);

export class AgentSettings {
  /** Weak, so that a conversation is known for as long as any handler holds its settings. */
  readonly #known = new Map<string, WeakRef<ConversationSettings>>();
  readonly #forgetting = new FinalizationRegistry<string>(
    (id) => this.#known.get(id)?.deref() ?? this.#known.delete(id),
  );
  /** Holds those that have just changed, since a prompt with older values may still be on its way. */
  readonly #changed = new Set<ConversationSettings>();
  #offer: Offer = { settings: [], commands: [] };
  #declaring: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly options: SettingsOptions,
    private readonly authority: HeldLease,
    private readonly call: AgentCall,
    private readonly report: (error: unknown) => void,
  ) {
    const ended = new AbortController();
    void authority.closed.then(() => ended.abort());
    onLeaseChange(authority, () => this.#startAfresh(), ended.signal);
  }

  /** Declares what new conversations offer. */
  async offer({ settings, commands }: Partial<Offer>): Promise<void> {
    if (!makesOffer(this.options)) throw new TypeError("to change an offer, give serveAgent settings or commands");
    const declare = async (): Promise<void> => {
      const offer = { settings: settings ?? this.#offer.settings, commands: commands ?? this.#offer.commands };
      if (this.#hubHasSettings) await this.call("PUT", RUNTIME_PATHS.offer, offer);
      this.#offer = offer;
    };
    this.#declaring = this.#declaring.then(declare, declare);
    await this.#declaring;
  }

  hear({ conversationId, settings }: DeliveryParams["session/settings"]): void {
    const conversation = this.#of(conversationId);
    this.#changed.delete(conversation);
    this.#changed.add(conversation);
    const [oldest] = this.#changed;
    if (oldest && this.#changed.size > REMEMBERED_CONVERSATIONS) this.#changed.delete(oldest);
    conversation.hear(settings);
  }

  forRun({ conversationId, settings, historyGeneration = 0 }: DeliveryParams["session/prompt"]): RunSettings {
    const conversation = this.#of(conversationId);
    conversation.hear(settings ?? { values: valuesOf(this.#offer.settings), version: -1 }, { quietly: true });
    return {
      settings: conversation.values,
      settled: () => conversation.settled,
      updateConversation: (update) => {
        const storing = conversation.update(update, historyGeneration);
        // A handler need not wait for it.
        storing.catch(this.report);
        return storing;
      },
    };
  }

  /** A restore of the hub's store ends every lease, and takes versions and the offer back to what they once were. */
  #startAfresh(): void {
    for (const known of this.#known.values()) known.deref()?.forgetVersion();
    if (!makesOffer(this.options) || !this.authority.currentLease()) return;
    this.offer({}).catch((error: unknown) => hasCode(error, ...LEASE_ENDED) || this.report(error));
  }

  get #hubHasSettings(): boolean {
    return this.authority.features.has(FEATURES.settings);
  }

  #of(conversationId: string): ConversationSettings {
    const known = this.#known.get(conversationId)?.deref();
    if (known) return known;
    const conversation = new ConversationSettings({
      send: (update, historyGeneration) => this.#send(conversationId, { ...update, historyGeneration }),
      changed: (values) => void this.#tell({ conversationId, settings: { ...values } }),
    });
    this.#known.set(conversationId, new WeakRef(conversation));
    this.#forgetting.register(conversation, conversationId);
    return conversation;
  }

  async #send(conversationId: string, update: object): Promise<VersionedValues | undefined> {
    if (!this.#hubHasSettings) return undefined;
    try {
      return (await this.call("PATCH", RUNTIME_PATHS.conversation(conversationId), update)) as VersionedValues;
    } catch (error) {
      if (hasCode(error, "not_found", ...LEASE_ENDED)) return undefined;
      throw error;
    }
  }

  async #tell(changed: ChangedSettings): Promise<void> {
    try {
      await this.options.onSettings?.(changed);
    } catch (error) {
      this.report(error);
    }
  }
}
