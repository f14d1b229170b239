// Sends a reply's draft, one patch at a time, each under its own key.

import { pause } from "../../net/pause.js";
import type { FinalState } from "../../protocol/message.js";
import { isTransient } from "../http/errors.js";
import { retryDelayMs } from "../http/retry.js";
import {
  isSameLease,
  leaseLost,
  type RuntimeChatAuthorityPort,
  type RuntimeChatLease,
  requireLease,
} from "../lease/authority.js";
import type { RuntimeChatHttpPort, RuntimeChatPatchInput } from "./ports.js";
import { ReplyDraft } from "./reply-draft.js";

/** How long an outage is ridden out under a lease that nobody is known to renew. */
const PATIENCE_MS = 10_000;

export interface WriterSetup {
  authority: RuntimeChatAuthorityPort;
  http: RuntimeChatHttpPort;
  now?: () => number;
  conversationId: string;
  messageId: string;
  keyOf(sequence: number): string;
  /** Runs before each request, and throws to stop the writer. */
  assertAttempt?(): void;
  /** Gets a patch's lasting error, and resolves if writing may go on. */
  recover?(error: unknown): Promise<void>;
  onFailure?(error: unknown): void;
}

export interface Ending {
  state: FinalState;
  stopReason?: string;
}

interface Waiter {
  /** The number of changes that must be stored. */
  count: number;
  resolve(): void;
  reject(error: unknown): void;
}

export class ReplyWriter {
  readonly draft = new ReplyDraft();
  /** The first lasting error. `isFinal` says that the final patch met it, and so may have been stored. */
  failure: { error: unknown; isFinal: boolean } | undefined;
  #lease: RuntimeChatLease | undefined;
  #ending: Ending | undefined;
  #sequence = 0;
  #isBusy = false;
  #waiters: Waiter[] = [];

  constructor(private readonly setup: WriterSetup) {}

  /** Holds every patch back until the row exists. */
  startAfter(opening: Promise<unknown>): void {
    this.#isBusy = true;
    opening.then(this.#drain, (error: unknown) => this.#fail(error, false));
  }

  /** Call it after each change to the draft. Changes of one synchronous run share a patch. */
  wake(): void {
    if (this.#isBusy) return;
    this.#isBusy = true;
    void Promise.resolve().then(this.#drain);
  }

  flush(): Promise<void> {
    if (this.failure) return Promise.reject(this.failure.error);
    if (!this.#isBusy) return Promise.resolve();
    const count = this.#ending ? Infinity : this.draft.started;
    return new Promise((resolve, reject) => this.#waiters.push({ count, resolve, reject }));
  }

  /** Sends what is left, with the final state on the last patch. */
  finish(ending: Ending): Promise<void> {
    this.draft.endText();
    this.#ending = ending;
    this.wake();
    return this.flush();
  }

  /** The final patch turned out to be stored after all. */
  forgive(): void {
    this.failure = undefined;
    this.#isBusy = false;
  }

  /** Ends the reply with nothing but a state, after a failure. */
  async finishBare(ending: Ending): Promise<void> {
    const patch = Object.assign(this.#newPatch(), ending);
    await this.request((lease) => this.setup.http.patchMessage(lease, patch));
  }

  /** Makes a call under the reply's lease, and repeats it through an outage. */
  async request<T>(call: (lease: RuntimeChatLease) => Promise<T>): Promise<T> {
    try {
      return await call(this.#currentLease());
    } catch (error) {
      return this.#repeat(call, error);
    }
  }

  readonly #drain = async (): Promise<void> => {
    const { draft, setup } = this;
    let isFinal = false;
    try {
      while (!isFinal && (this.#ending || !draft.isEmpty)) {
        const turn = this.#lease && setup.http.patchTurn?.(this.#lease);
        if (turn) await turn;
        // Sealed here: a retry sends this same object.
        const patch = this.#newPatch();
        draft.takeInto(patch);
        if (draft.isEmpty && this.#ending) Object.assign(patch, this.#ending);
        isFinal = patch.state !== undefined;
        try {
          await setup.http.patchMessage(this.#currentLease(), patch);
        } catch (error) {
          if (!(await this.#resend(patch, error))) isFinal = false;
        }
        if (this.#waiters.length > 0) this.#release(draft.taken);
      }
    } catch (error) {
      return this.#fail(error, isFinal);
    }
    this.#isBusy = false;
    if (this.#waiters.length > 0) this.#release(Infinity);
  };

  /** Answers whether the patch was stored in the end, or was given up in a way that lets writing go on. */
  async #resend(patch: RuntimeChatPatchInput, first: unknown): Promise<boolean> {
    try {
      await this.#repeat((lease) => this.setup.http.patchMessage(lease, patch), first);
      return true;
    } catch (error) {
      if (!this.setup.recover) throw error;
      await this.setup.recover(error);
      return false;
    }
  }

  async #repeat<T>(call: (lease: RuntimeChatLease) => Promise<T>, first: unknown): Promise<T> {
    const deadline = this.#lease?.held ? Infinity : performance.now() + PATIENCE_MS;
    let error = first;
    for (let failures = 1; isTransient(error) && performance.now() < deadline; failures++) {
      await pause(retryDelayMs(failures, error));
      try {
        return await call(this.#currentLease());
      } catch (next) {
        error = next;
      }
    }
    throw error;
  }

  #newPatch(): RuntimeChatPatchInput {
    const { conversationId, messageId } = this.setup;
    return { conversationId, messageId, operationKey: this.setup.keyOf(++this.#sequence) };
  }

  #currentLease(): RuntimeChatLease {
    this.setup.assertAttempt?.();
    const lease = requireLease(this.setup.authority.currentLease(), this.setup.now);
    if (this.#lease && !isSameLease(this.#lease, lease)) throw leaseLost("the lease that began this reply has ended");
    this.#lease = lease;
    return lease;
  }

  #release(stored: number): void {
    const waiting = this.#waiters.findIndex(({ count }) => count > stored);
    for (const { resolve } of this.#waiters.splice(0, waiting === -1 ? Infinity : waiting)) resolve();
  }

  /** It stays busy, so nothing more is sent. */
  #fail(error: unknown, isFinal: boolean): void {
    this.failure = { error, isFinal };
    for (const { reject } of this.#waiters.splice(0)) reject(error);
    this.setup.onFailure?.(error);
  }
}
