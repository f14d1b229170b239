// An async generator written out. A real one takes three promises for each chunk where this takes one, which shows in
// the latency of a process that follows many replies. It also lets `return` end a `next` that is waiting.

import type { ReplyUpdate } from "./reply-reader.js";

type Step = IteratorResult<ReplyUpdate, void>;
type Resolve = (step: Step | Promise<never>) => void;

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
  /** Answers the oldest `next` that is waiting. */
  #resolve?: Resolve;
  /** The calls that overlap it, oldest first. */
  readonly #behind: Resolve[] = [];

  /** `open` runs at the first `next`. */
  constructor(open: (onChange: () => void) => FollowedReply) {
    this.#open = open;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<Step> {
    return new Promise(this.#wait);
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

  readonly #wait = (resolve: Resolve): void => {
    if (this.#resolve) this.#behind.push(resolve);
    else this.#answerFrom(resolve);
  };

  readonly #answer = (): void => {
    if (this.#resolve) this.#answerFrom(this.#resolve);
  };

  /** Answers calls in order, up to one that has to wait. */
  #answerFrom(oldest: Resolve): void {
    // A change that reading itself causes must not answer anyone.
    this.#resolve = undefined;
    let resolve: Resolve | undefined = oldest;
    while (resolve && this.#tell(resolve)) resolve = this.#behind.shift();
    this.#resolve = resolve;
  }

  /** Answers whether there was anything to tell. */
  #tell(resolve: Resolve): boolean {
    try {
      const value = this.#isDone ? undefined : this.#take();
      if (value) resolve({ done: false, value });
      else if (this.#isDone) resolve({ done: true, value });
      else return false;
    } catch (error) {
      this.#end();
      resolve(Promise.reject(error));
    }
    return true;
  }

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
