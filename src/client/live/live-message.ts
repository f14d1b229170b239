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
    this.#shown = undefined;
    if (patch.body !== undefined) this.#tellDifference(before);
    else if (patch.bodyAppend) for (const listener of this.#textListeners) listener(patch.bodyAppend, false);
    return "changed";
  }

  /** Takes a whole copy of the message, if that is newer. */
  replace(message: Message): Effect {
    const old = this.#draft;
    if (message.revision <= old.revision) return "none";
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

/** What has not changed keeps its identity, so that nobody draws or reports it again. */
function keepingEqual<T>(old: T[], fresh: T[]): T[] {
  return fresh.map((item, index) => {
    const known = old[index];
    return known !== undefined && JSON.stringify(known) === JSON.stringify(item) ? known : item;
  });
}
