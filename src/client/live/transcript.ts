// The loaded end of one conversation. No I/O: it takes events and pages in any order, and says what does not fit.

import type { Conversation, MessagePage } from "../../protocol/app-api.js";
import type { MessageRef, RealtimeEvent } from "../../protocol/events.js";
import type { Message } from "../../protocol/message.js";
import type { Patch } from "../../protocol/patch.js";
import { LiveMessage } from "./live-message.js";
import type { Effect } from "./live-view.js";

/** The later of two copies of a conversation; the known one if they are the same. */
export function newerOf(known: Conversation | undefined, fresh: Conversation): Conversation {
  if (!known) return fresh;
  const lead = fresh.metadataVersion - known.metadataVersion || fresh.latestOffset - known.latestOffset;
  return lead > 0 ? fresh : known;
}

/** Holds a run of messages with no hole in it but those that edits have left, all of one history generation. */
export class Transcript {
  conversation?: Conversation;
  /** The offset up to which nothing is missing. Unknown before the first page, and again after a clear. */
  latestOffset?: number;
  /** Leads to the messages before the first one here. */
  olderCursor?: string;
  /** The messages that have not ended. */
  readonly streaming = new Set<LiveMessage>();
  /** Streaming messages that are older than the first one here, whose events therefore show no gap. */
  outOfSight = new Set<string>();
  /** The newest change that was known when the store last agreed. */
  landmark?: Message;
  /** How often it may have lost touch with the store, and how many of those times have been checked. */
  doubts = 0;
  #checkedDoubts = 0;
  readonly #byId = new Map<string, LiveMessage>();
  #ordered: LiveMessage[] = [];
  #shown: Message[] = [];
  /** Those whose entry in `#shown` is out of date. */
  readonly #touched = new Set<LiveMessage>();

  /** While the store may be another than the one that these messages came from, no event is added to them. */
  get isDoubted(): boolean {
    return this.doubts > this.#checkedDoubts;
  }

  doubt(): number {
    return ++this.doubts;
  }

  /** Says that the store has been asked since `doubts` had this value. */
  trust(doubts: number): void {
    this.#checkedDoubts = Math.max(this.#checkedDoubts, doubts);
  }

  get(id: string): LiveMessage | undefined {
    return this.#byId.get(id);
  }

  /** The messages, oldest first. */
  messages(): readonly Message[] {
    if (this.#touched.size === 0) return this.#shown;
    const shown = this.#shown.slice();
    for (const message of this.#touched) {
      // From the end, where nearly every change is.
      shown[this.#ordered.lastIndexOf(message)] = message.snapshot();
    }
    this.#touched.clear();
    this.#shown = shown;
    return shown;
  }

  apply({ type, data }: RealtimeEvent): Effect {
    if (this.isDoubted && type.startsWith("message.")) return "gap";
    switch (type) {
      case "message.delta":
        return this.#patch(data.message, data);
      case "message.patched":
        return this.#patch(data.message, data.patch, data.message.updatedAt);
      case "message.created":
      case "message.updated":
      case "message.terminal":
        return this.put(data.message);
      case "conversation.updated":
        return this.describe(data.conversation);
      case "conversation.changed":
        return "gap";
      default:
        return "none";
    }
  }

  /** Takes a copy of the conversation. One that shows a clear empties the transcript. */
  describe(fresh: Conversation): Effect {
    const known = this.conversation;
    this.conversation = newerOf(known, fresh);
    if (known && this.conversation.historyGeneration > known.historyGeneration) this.empty();
    return this.conversation === known ? "none" : "changed";
  }

  /** Takes a newer copy of a message, or the next message. */
  put(message: Message): Effect {
    const generation = this.conversation?.historyGeneration ?? -1;
    if (message.historyGeneration < generation) return "none";
    if (message.historyGeneration > generation || this.latestOffset === undefined) return "gap";
    const known = this.#byId.get(message.id);
    if (known) return this.#touch(known, known.replace(message, this.isDoubted));
    if (message.offset <= this.latestOffset) return "none";
    if (message.offset > this.latestOffset + 1) return "gap";
    this.#append(message);
    return "changed";
  }

  /** Holds this page and nothing else, even if it is behind. A message that stays is still the same `LiveMessage`. */
  replace({ conversation, messages, nextCursor }: MessagePage, upTo = conversation.latestOffset): void {
    const known = new Map(this.#byId);
    this.empty();
    this.conversation = conversation;
    for (const message of messages) {
      const live = known.get(message.id);
      live?.replace(message, true);
      this.#append(message, live);
    }
    this.latestOffset = upTo;
    this.olderCursor = nextCursor;
  }

  /** Loads more of a message, while events go on changing it. */
  async extend(message: LiveMessage, load: (maxBytes: number) => Promise<Message>): Promise<void> {
    const effect = await message.extend(load);
    if (this.#byId.get(message.current.id) === message) this.#touch(message, effect);
  }

  /** Takes all the messages from `latestOffset` up to `upTo`. */
  addNewer({ conversation, messages }: MessagePage, upTo: number): void {
    if (!this.#isCurrent(conversation)) return;
    for (const message of messages) {
      if (message.offset > (this.latestOffset ?? 0)) this.#append(message);
      else this.put(message);
    }
    this.latestOffset = Math.max(this.latestOffset ?? 0, upTo);
  }

  /** Takes the page that `olderCursor` leads to. */
  addOlder({ conversation, messages, nextCursor }: MessagePage): void {
    if (!this.#isCurrent(conversation)) return;
    // An edit may have come while the page was on its way.
    const end = this.#ordered[0]?.current.supersedes ?? Infinity;
    const older = messages.filter(({ offset }) => offset < end).map((message) => this.#adopt(message));
    this.#shown = [...older.map((message) => message.snapshot()), ...this.messages()];
    this.#ordered = [...older, ...this.#ordered];
    this.olderCursor = nextCursor;
  }

  empty(): void {
    this.#byId.clear();
    this.#touched.clear();
    this.streaming.clear();
    this.#ordered = [];
    this.#shown = [];
    this.latestOffset = undefined;
    this.olderCursor = undefined;
    this.landmark = undefined;
  }

  #isCurrent(conversation: Conversation): boolean {
    this.describe(conversation);
    return conversation.historyGeneration === this.conversation?.historyGeneration;
  }

  #patch({ id, revision }: MessageRef, patch: Patch, updatedAt?: string): Effect {
    const message = this.#byId.get(id);
    if (!message) return this.outOfSight.has(id) ? "none" : "gap";
    return this.#touch(message, message.patch(patch, revision, updatedAt));
  }

  #append(message: Message, known?: LiveMessage): void {
    if (message.supersedes !== undefined) this.#dropFrom(message.supersedes);
    const live = this.#adopt(message, known);
    this.#ordered.push(live);
    this.#touched.add(live);
    this.latestOffset = message.offset;
  }

  #dropFrom(offset: number): void {
    const kept = this.#ordered.findLastIndex(({ current }) => current.offset < offset) + 1;
    for (const message of this.#ordered.splice(kept)) {
      this.#byId.delete(message.current.id);
      this.#touched.delete(message);
      this.streaming.delete(message);
    }
    if (this.#shown.length > kept) this.#shown = this.#shown.slice(0, kept);
  }

  #adopt(message: Message, live = new LiveMessage(message)): LiveMessage {
    this.#byId.set(message.id, live);
    if (message.state === "streaming") this.streaming.add(live);
    return live;
  }

  #touch(message: LiveMessage, effect: Effect): Effect {
    if (effect !== "changed") return effect;
    this.#touched.add(message);
    if (message.current.state !== "streaming") this.streaming.delete(message);
    return effect;
  }
}
