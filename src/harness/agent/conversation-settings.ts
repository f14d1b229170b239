// One conversation's settings as its agent knows them, and the agent's reports about that conversation.

import type { ConversationUpdate, SettingValues, VersionedValues } from "../../protocol/settings.js";

/** What a conversation's settings need of their agent. */
export interface SettingsLink {
  /** Answers the values after the update, or nothing if no hub or conversation is there to take it. */
  send(update: ConversationUpdate, historyGeneration: number): Promise<VersionedValues | undefined>;
  /** A value has changed, and not because the agent set it. */
  changed(values: SettingValues): void;
}

interface Batch {
  update: ConversationUpdate;
  historyGeneration: number;
  stored: Promise<void>;
}

export class ConversationSettings {
  /** Changed in place, so that a handler that holds it always reads the current values. */
  readonly values: SettingValues = {};
  #stored: VersionedValues = { values: {}, version: -1 };
  /** The updates that the hub has not answered. Only the first may have left, and later ones are merged into the last. */
  readonly #batches: Batch[] = [];

  constructor(private readonly link: SettingsLink) {}

  /** Resolves when every update so far has been answered. */
  get settled(): Promise<void> | undefined {
    return this.#batches.at(-1)?.stored.catch(() => {});
  }

  /** Takes the hub's values, unless it knows newer ones: prompts, changes and answers come on different requests. */
  hear(stored: VersionedValues | undefined, { quietly = false } = {}): void {
    if (stored && stored.version >= this.#stored.version) this.#stored = stored;
    const next: SettingValues = Object.assign(
      {},
      this.#stored.values,
      ...this.#batches.map(({ update }) => update.values),
    );
    const hasChanged = Object.entries(next).some(([id, value]) => this.values[id] !== value);
    for (const id of Object.keys(this.values)) if (!Object.hasOwn(next, id)) delete this.values[id];
    Object.assign(this.values, next);
    if (hasChanged && !quietly) this.link.changed(this.values);
  }

  /** Takes the next values that it hears, whatever their version. */
  forgetVersion(): void {
    this.#stored = { ...this.#stored, version: -1 };
  }

  update({ settings, commands, values, usage }: ConversationUpdate, historyGeneration: number): Promise<void> {
    const last = this.#batches.slice(1).at(-1);
    const batch = last?.historyGeneration === historyGeneration ? last : this.#addBatch(historyGeneration);
    const { update } = batch;
    if (settings) update.settings = settings;
    if (commands) update.commands = commands;
    if (values) update.values = { ...update.values, ...values };
    if (usage) update.usage = { ...update.usage, ...JSON.parse(JSON.stringify(usage)) };
    Object.assign(this.values, values);
    return batch.stored;
  }

  #addBatch(historyGeneration: number): Batch {
    const update: ConversationUpdate = {};
    const send = async (): Promise<void> => {
      let answer: VersionedValues | undefined;
      try {
        answer = await this.link.send(update, historyGeneration);
        answer ??= { ...this.#stored, values: { ...this.#stored.values, ...update.values } };
      } finally {
        this.#batches.shift();
        this.hear(answer);
      }
    };
    const batch = { update, historyGeneration, stored: Promise.resolve(this.settled).then(send) };
    this.#batches.push(batch);
    return batch;
  }
}
