import { EXTENSION_BYTES, type Omitted } from "../../protocol/abridged.js";
import type { Message } from "../../protocol/message.js";
import { applyPatch, checkPatch, type Patch } from "../../protocol/patch.js";
import type { Effect } from "./live-view.js";

/** Hears text that was added to a body. With `reset`, the text is the whole of a body that has been rewritten. */
export type TextListener = (text: string, reset: boolean) => void;

/** One message of a view. It changes in place, and is copied only when somebody looks. */
export class LiveMessage {
  #draft: Message;
  #shown?: Message;
  /** Whether a snapshot holds the draft's arrays of parts. */
  #partsShown = true;
  #textListeners: TextListener[] = [];
  #extensionBytes = EXTENSION_BYTES / 4;
  /** The patches since more of the message was asked for. The answer may be older than they are. */
  #meanwhile?: Parameters<LiveMessage["patch"]>[];

  constructor(message: Message) {
    // A copy, since other views hear the same event.
    // V8 would give a spread that later gains a member a hidden class of its own, which slows every patch.
    this.#draft = Object.assign({}, message);
  }

  /** To read at once: it goes on changing. */
  get current(): Readonly<Message> {
    return this.#draft;
  }

  snapshot(): Message {
    this.#partsShown = true;
    this.#shown ??= { ...this.#draft };
    return this.#shown;
  }

  /** Adds a listener, and answers how to remove it. */
  onText(listener: TextListener): () => void {
    this.#textListeners = [...this.#textListeners, listener];
    return () => {
      this.#textListeners = this.#textListeners.filter((other) => other !== listener);
    };
  }

  /** Applies the patch that leads to `revision`. */
  patch(patch: Patch, revision: number, updatedAt?: string): Effect {
    const draft = this.#draft;
    if (revision <= draft.revision) return "none";
    if (revision !== draft.revision + 1 || checkPatch(draft, patch)) return "gap";
    if (this.#partsShown && (patch.parts || patch.partCount !== undefined)) {
      draft.parts = [...draft.parts];
      draft.partOffsets = [...draft.partOffsets];
      this.#partsShown = false;
    }
    const before = draft.body;
    applyPatch(draft, patch);
    if (updatedAt) draft.updatedAt = updatedAt;
    if (draft.omitted) draft.omitted = omittedAfter(draft.omitted, patch);
    this.#meanwhile?.push([patch, revision, updatedAt]);
    this.#shown = undefined;
    if (patch.body !== undefined) this.#tellDifference(before);
    else if (patch.bodyAppend) for (const listener of this.#textListeners) listener(patch.bodyAppend, false);
    return "changed";
  }

  /** Takes another copy of the message, if that is newer or `isTruth`. */
  replace(message: Message, isTruth = false): Effect {
    const old = this.#draft;
    if (message.revision <= old.revision && !isTruth) return "none";
    if (message.revision === old.revision && message.updatedAt === old.updatedAt && message.createdAt === old.createdAt)
      return "none";
    this.#meanwhile = undefined;
    this.#extensionBytes = EXTENSION_BYTES / 4;
    return this.#take(message);
  }

  /** Takes a copy that omits less. It does nothing if another copy, or a later call, has come first. */
  async extend(load: (maxBytes: number) => Promise<Message>): Promise<Effect> {
    const meanwhile: Parameters<LiveMessage["patch"]>[] = [];
    this.#meanwhile = meanwhile;
    const { body, parts, omitted } = this.#draft;
    const heldBytes = body.length + JSON.stringify(parts.slice(omitted?.parts)).length;
    const maxBytes = 4 * Math.max(this.#extensionBytes, heldBytes);
    try {
      const fuller = new LiveMessage(await load(maxBytes));
      if (this.#meanwhile !== meanwhile) return "none";
      for (const step of meanwhile) fuller.patch(...step);
      this.#extensionBytes = maxBytes;
      return this.#take(fuller.current);
    } finally {
      if (this.#meanwhile === meanwhile) this.#meanwhile = undefined;
    }
  }

  #take(message: Message): Effect {
    const old = this.#draft;
    this.#draft = {
      ...message,
      parts: keepingEqual(old.parts, message.parts),
      partOffsets: [...message.partOffsets],
      approvals: keepingEqual(old.approvals, message.approvals),
    };
    this.#shown = undefined;
    this.#tellDifference(old.body);
    return "changed";
  }

  #tellDifference(before: string): void {
    const { body } = this.#draft;
    for (const listener of this.#textListeners) {
      if (body.startsWith(before)) listener(body.slice(before.length), false);
      else listener(body, true);
    }
  }
}

function omittedAfter(omitted: Omitted, { body, partCount }: Patch): Omitted {
  if (body === undefined && partCount === undefined) return omitted;
  const bodyBytes = body === undefined ? omitted.bodyBytes : 0;
  const bytes = omitted.bytes - omitted.bodyBytes + bodyBytes;
  return { ...omitted, bytes, bodyBytes, parts: Math.min(omitted.parts, partCount ?? Infinity) };
}

/** What has not changed keeps its identity, so that nobody draws or reports it again. */
function keepingEqual<T>(old: T[], fresh: T[]): T[] {
  return fresh.map((item, index) => {
    const known = old[index];
    return known !== undefined && JSON.stringify(known) === JSON.stringify(item) ? known : item;
  });
}
