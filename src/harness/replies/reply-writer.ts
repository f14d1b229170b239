// The one writer of replies: it takes changes, and sends them to a sink as patches, one at a time.

import { randomBytes } from "node:crypto";
import { type RetryPolicy, retrying } from "../../net/retry.js";
import { messageOf } from "../../protocol/errors.js";
import type { FinalState } from "../../protocol/message.js";
import type { BatchedPatch } from "../../protocol/runtime-api.js";
import { Draft } from "./draft.js";
import type { PatchSink } from "./sink.js";

export interface WriterSetup {
  conversationId: string;
  messageId: string;
  sink: PatchSink;
  /** The idempotency key of a patch, counted from 1. Default: keys that no other writer makes. */
  keyOf?(sequence: number): string;
}

export interface Ending {
  state: FinalState;
  stopReason?: string;
}

/** A call of `flush`, which waits until this many changes are stored. */
interface Flush {
  count: number;
  resolve(): void;
  reject(error: unknown): void;
}

/** Changes return at once, and those made while a patch is in flight merge. `Result` is what ending it answers. */
export abstract class ReplyWriter<Result> {
  /** The id of the reply's message. */
  readonly id: string;
  protected readonly draft = new Draft();
  /** The first lasting error. `wasFinal` says that the final patch met it, and so may have been stored. */
  protected failure: { error: unknown; wasFinal: boolean } | undefined;
  /** Whether the conversation has been cleared. Changes are then dropped, and the reply can only end. */
  protected isCleared = false;
  readonly #setup: Required<WriterSetup>;
  #ended: { state: FinalState; result: Promise<Result> } | undefined;
  #ending: Ending | undefined;
  #sequence = 0;
  #isSending = false;
  readonly #flushes: Flush[] = [];
  /** What the changes after the first `count` wait for. */
  #pause: { count: number; over: Promise<unknown> } | undefined;

  protected constructor({ keyOf = uniqueKeys(), ...setup }: WriterSetup) {
    this.id = setup.messageId;
    this.#setup = { keyOf, ...setup };
  }

  /** Whether `finalize`, `fail`, `refuse` or `cancel` has been called. */
  get isTerminated(): boolean {
    return this.#ended !== undefined;
  }

  /** Its text so far, unsent changes included. */
  get body(): string {
    return this.draft.text;
  }

  /** How many parts it has, unsent ones included: the index that the next one gets. */
  get partCount(): number {
    return this.draft.partCount;
  }

  /** Appends text to the body. A chunk may end in the middle of a surrogate pair. */
  appendBody(chunk: string): void {
    if (!this.takesChanges()) return;
    this.draft.append(requireText(chunk));
    this.#wake();
  }

  /** Replaces the whole body. */
  setBody(body: string): void {
    if (!this.takesChanges()) return;
    this.draft.replace(requireText(body));
    this.#wake();
  }

  /** Appends a part, such as a tool call, as it is now. It keeps its place in the text. */
  addPart(part: unknown): void {
    if (this.takesChanges()) this.putPart(this.draft.partCount, partJson(part));
  }

  /** The same as `addPart`, for a tool's result. */
  addToolResult(part: unknown): void {
    this.addPart(part);
  }

  /** Replaces the part at an index. Throws if there is none. */
  replacePart(index: number, part: unknown): void {
    if (!this.takesChanges()) return;
    const { partCount } = this.draft;
    if (!Number.isInteger(index) || index < 0 || index >= partCount) {
      throw new RangeError(`there is no part at index ${index}: the reply has ${partCount}`);
    }
    this.putPart(index, partJson(part));
  }

  /** Resolves when every change so far is stored. Rejects with the reply's first lasting error. */
  flush(): Promise<void> {
    if (this.failure) return Promise.reject(this.failure.error);
    if (!this.#isSending) return Promise.resolve();
    const count = this.#ending ? Infinity : this.draft.taken + this.draft.unsentCount;
    return new Promise((resolve, reject) => this.#flushes.push({ count, resolve, reject }));
  }

  /** Ends the reply as `completed`. */
  finalize(options?: { stopReason?: string }): Promise<Result> {
    return this.#end("completed", options?.stopReason);
  }

  /** Ends the reply as `failed`. `body` replaces its text. */
  fail(options?: { body?: string; stopReason?: string }): Promise<Result> {
    return this.#end("failed", options?.stopReason, options?.body);
  }

  /** Ends the reply as `refused`. */
  refuse(options?: { stopReason?: string }): Promise<Result> {
    return this.#end("refused", options?.stopReason);
  }

  /** Ends the reply as `cancelled`. */
  cancel(options?: { stopReason?: string }): Promise<Result> {
    return this.#end("cancelled", options?.stopReason);
  }

  /** Ends the reply through `sendEnding`, and gives the result. */
  protected abstract finish(ending: Ending): Promise<Result>;

  /** Hears the lasting error of a patch before the final one. Writing goes on unless it throws. */
  protected async recover(error: unknown): Promise<void> {
    throw error;
  }

  /** The result of the call that ended the reply. */
  protected get ended(): Promise<Result> | undefined {
    return this.#ended?.result;
  }

  /** Throws if a change is the caller's mistake, and answers `false` if it is to be dropped. */
  protected takesChanges(): boolean {
    if (this.#ended) throw new Error(`the reply has already been terminated as ${this.#ended.state}`);
    return !this.failure && !this.isCleared;
  }

  protected putPart(index: number, json: string): void {
    this.draft.putPart(index, json);
    this.#wake();
  }

  /** Runs `step` when the changes so far are stored, and sends no later one until it is done. One at a time. */
  protected between(step: () => Promise<unknown>): Promise<unknown> {
    const { draft } = this;
    draft.cut();
    const done = this.flush()
      .then(step)
      .finally(() => {
        this.#pause = undefined;
      });
    this.#pause = { count: draft.taken + draft.unsentCount, over: done.catch(() => {}) };
    return done;
  }

  /** Sends what is left, with the final state on the last patch. */
  protected sendEnding(ending: Ending): Promise<void> {
    this.draft.endText();
    this.#ending = ending;
    this.#wake();
    return this.flush();
  }

  /** Stores one patch. `fill` gives it its content at the moment when it first leaves. */
  protected sendPatch(fill: (patch: BatchedPatch) => void, policy?: RetryPolicy): Promise<void> {
    const { conversationId, messageId, sink, keyOf } = this.#setup;
    const patch: BatchedPatch = { conversationId, messageId, key: keyOf(++this.#sequence) };
    let isSealed = false;
    const seal = (): BatchedPatch => {
      if (!isSealed) fill(patch);
      isSealed = true;
      return patch;
    };
    return retrying(() => sink.send(seal, () => this.draft.parts), { ...sink.retryPolicy(), ...policy });
  }

  #end(state: FinalState, stopReason?: string, body?: string): Promise<Result> {
    try {
      if (this.#ended?.state === state) return this.#ended.result;
      if (this.takesChanges() && body !== undefined) this.setBody(body);
      this.#ended ??= { state, result: this.finish(stopReason ? { state, stopReason } : { state }) };
      return this.#ended.result;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Changes of one synchronous run share a patch. */
  #wake(): void {
    if (this.#isSending || this.failure) return;
    this.#isSending = true;
    queueMicrotask(() => void this.#sendAll());
  }

  async #sendAll(): Promise<void> {
    const { draft } = this;
    let isFinal = false;
    const fill = (patch: BatchedPatch): void => {
      draft.takeInto(patch);
      isFinal = draft.unsentCount === 0 && this.#ending !== undefined;
      if (isFinal) Object.assign(patch, this.#ending);
    };
    try {
      while (!isFinal && (this.#ending || draft.unsentCount > 0)) {
        if (this.#pause && draft.taken >= this.#pause.count) await this.#pause.over;
        try {
          await this.sendPatch(fill);
        } catch (error) {
          if (isFinal) throw error;
          await this.recover(error);
        }
        while ((this.#flushes[0]?.count ?? Infinity) <= draft.taken) this.#flushes.shift()?.resolve();
      }
      for (const { resolve } of this.#flushes.splice(0)) resolve();
    } catch (error) {
      this.failure = { error, wasFinal: isFinal };
      for (const { reject } of this.#flushes.splice(0)) reject(error);
    }
    this.#isSending = false;
  }
}

function uniqueKeys(): (sequence: number) => string {
  const writerId = randomBytes(12).toString("base64url");
  return (sequence) => `${writerId}:${sequence}`;
}

function requireText(text: string): string {
  if (typeof text !== "string") throw new TypeError(`a reply's text must be a string, not ${typeof text}`);
  return text;
}

export function partJson(part: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(part);
  } catch (cause) {
    throw new TypeError(`a part must be JSON data: ${messageOf(cause)}`, { cause });
  }
  if (json === undefined) throw new TypeError(`a part must be JSON data, not ${typeof part}`);
  return json;
}
