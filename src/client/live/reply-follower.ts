// An async generator written out, because a real one takes three promises and three turns for each chunk where this
// takes one. It also lets `return` end a `next` that is waiting.

import type { ReplyUpdate } from "./reply-reader.js";

type Step = IteratorResult<ReplyUpdate, void>;

/** A reply that is being watched. */
export interface FollowedReply {
  /** What has happened since the last call. It throws if nothing more can come. */
  read(): ReplyUpdate[];
  close(): void;
}

export class ReplyFollower implements AsyncGenerator<ReplyUpdate, void> {
  readonly #open: (onChange: () => void) => FollowedReply;
  #reply?: FollowedReply;
  /** Read and not yet told, last first. */
  #untold?: ReplyUpdate[];
  #isDone = false;
  /** The `next` that is waiting, and its answer. */
  #step?: Promise<Step>;
  #resolve?: (step: Step | Promise<never>) => void;

  /** `open` runs at the first `next`. */
  constructor(open: (onChange: () => void) => FollowedReply) {
    this.#open = open;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<Step> {
    if (this.#resolve) return (this.#step as Promise<Step>).then(this.#nextAgain, this.#nextAgain);
    this.#step = new Promise(this.#wait);
    return this.#step;
  }

  async return(): Promise<Step> {
    this.#end();
    this.#answer();
    return { done: true, value: undefined };
  }

  async throw(error: unknown): Promise<Step> {
    await this.return();
    throw error;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }

  readonly #nextAgain = (): Promise<Step> => this.next();

  readonly #wait = (resolve: (step: Step | Promise<never>) => void): void => {
    this.#resolve = resolve;
    this.#answer();
  };

  readonly #answer = (): void => {
    const resolve = this.#resolve;
    if (!resolve) return;
    this.#resolve = undefined;
    try {
      const value = this.#isDone ? undefined : this.#take();
      if (value) resolve({ done: false, value });
      else if (this.#isDone) resolve({ done: true, value });
      else this.#resolve = resolve;
    } catch (error) {
      this.#end();
      resolve(Promise.reject(error));
    }
  };

  #take(): ReplyUpdate | undefined {
    this.#reply ??= this.#open(this.#answer);
    const updates = this.#untold ?? this.#reply.read().reverse();
    const update = updates.pop();
    this.#untold = updates.length > 0 ? updates : undefined;
    if (update?.type === "end") this.#end();
    return update;
  }

  #end(): void {
    if (!this.#isDone) this.#reply?.close();
    this.#isDone = true;
  }
}
