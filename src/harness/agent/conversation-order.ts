// Keeps the handlers of one conversation from overlapping, and puts `onClear` between the right two.

import type { DeliveryParams } from "../../protocol/runtime-api.js";
import type { ClearedConversation } from "./prompt.js";

const REMEMBERED_CONVERSATIONS = 50_000;

/** The history generation of a conversation's last prompt, and the last one for which `onClear` was called. */
interface Generations {
  prompted: number;
  cleared: number;
}

export class ConversationOrder {
  readonly #last = new Map<string, Promise<unknown>>();
  readonly #generations = new Map<string, Generations>();

  /** `onClear` must not reject. */
  constructor(private readonly onClear: (cleared: ClearedConversation) => Promise<void>) {}

  /** Runs a prompt's job, which must not reject, when the conversation's earlier ones are done. */
  run<T>(
    { conversationId, historyGeneration = 0 }: DeliveryParams["session/prompt"],
    job: () => T | Promise<T>,
  ): Promise<T> {
    const known = this.#generationsOf(conversationId);
    // An older hub lets a prompt overtake the clear that went before it, since they come on different requests.
    if (historyGeneration > known.prompted) void this.clear({ conversationId, historyGeneration });
    known.prompted = historyGeneration;
    return this.#enqueue(conversationId, job);
  }

  /** Resolves when `onClear` has returned. */
  async clear({
    conversationId,
    historyGeneration,
    deleted = false,
    runtimeSessionId,
    keepSession,
    workspace,
    vacant,
  }: DeliveryParams["session/clear"]): Promise<void> {
    const known = this.#generationsOf(conversationId);
    if (deleted) this.#generations.delete(conversationId);
    else if (historyGeneration !== undefined) {
      if (historyGeneration <= known.cleared) return;
      known.cleared = historyGeneration;
    }
    await this.#enqueue(conversationId, () =>
      this.onClear({ conversationId, deleted, runtimeSessionId, keepSession, workspace, vacant }),
    );
  }

  #generationsOf(conversationId: string): Generations {
    const known = this.#generations.get(conversationId) ?? { prompted: Infinity, cleared: 0 };
    if (this.#generations.size >= REMEMBERED_CONVERSATIONS) this.#generations.clear();
    this.#generations.set(conversationId, known);
    return known;
  }

  #enqueue<T>(conversationId: string, job: () => T | Promise<T>): Promise<T> {
    const done = (this.#last.get(conversationId) ?? Promise.resolve()).then(job).finally(() => {
      if (this.#last.get(conversationId) === done) this.#last.delete(conversationId);
    });
    this.#last.set(conversationId, done);
    return done;
  }
}
