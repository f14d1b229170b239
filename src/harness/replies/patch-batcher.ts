// The patches of all replies of one lease, in shared batches. While one is in flight, the next gathers.
// A patch only ever waits for others of about its own size: each class of sizes has a batcher of its own.

import { fieldsOf, refusal } from "../../net/request-error.js";
import type { BatchedPatch, BatchResult } from "../../protocol/runtime-api.js";
import { HarnessProtocolError, hasCode, incomplete } from "../http/errors.js";
import type { PatchSocket } from "./patch-socket.js";
import type { SealPatch } from "./sink.js";

/** Characters in one batch, unless its first patch alone has more. */
const BATCH_LENGTH = 2 * 1024 * 1024;
/** About what a patch's ids and field names take. */
const PATCH_OVERHEAD = 200;
/** The longest patch of the smallest class. Each further class takes four times as much. */
const SMALL_LENGTH = 8 * 1024;

/**
 * When more than two groups of replies are waiting, a batch takes one group and several batches are in flight. Agent
 * and hub then work at the same time, and each patch is sealed late, so that a chunk waits for one pass over all
 * replies and not for two.
 */
const GROUP_SIZE = 64;
/** Two groups leave freely. Each further one waits this long, so that a distant hub does not set the pace. */
const GROUP_INTERVAL_MS = 2;

interface Waiting {
  seal: SealPatch;
  resolve(): void;
  reject(error: unknown): void;
}

export class PatchBatcher {
  /** Resolves when the latest batch has been answered. */
  answered: Promise<void> = Promise.resolve();
  #waiting: Waiting[] = [];
  #inFlight = 0;
  #isDue = false;
  #groupTimer: NodeJS.Timeout | undefined;
  #maxLength = BATCH_LENGTH;
  #larger: PatchBatcher | undefined;

  constructor(
    private readonly socket: PatchSocket,
    private readonly maxPatchLength = SMALL_LENGTH,
  ) {}

  /** One try. A reply must wait for one patch before it sends the next. */
  send(seal: SealPatch): Promise<void> {
    return new Promise((resolve, reject) => this.#enqueue({ seal, resolve, reject }));
  }

  /** Hands a sealed patch to the batcher of its class. */
  #adopt(waiting: Waiting, length: number): void {
    if (length <= this.maxPatchLength) this.#enqueue(waiting);
    else {
      this.#larger ??= new PatchBatcher(this.socket, 4 * this.maxPatchLength);
      this.#larger.#adopt(waiting, length);
    }
  }

  #enqueue(waiting: Waiting): void {
    this.#waiting.push(waiting);
    this.#schedule();
  }

  get #sendsGroups(): boolean {
    return this.#waiting.length > 2 * GROUP_SIZE;
  }

  #schedule(): void {
    if (this.#inFlight < (this.#sendsGroups ? 2 : 1)) this.#sendSoon();
    else if (this.#sendsGroups) this.#groupTimer ??= setTimeout(this.#sendSoon, GROUP_INTERVAL_MS);
  }

  // An immediate, so that whatever writes in this pass of the event loop joins in, just answered replies too.
  readonly #sendSoon = (): void => {
    if (this.#isDue) return;
    this.#isDue = true;
    setImmediate(() => {
      clearTimeout(this.#groupTimer);
      this.#groupTimer = undefined;
      this.#isDue = false;
      if (this.#waiting.length > 0) this.answered = this.#post();
    });
  };

  async #post(): Promise<void> {
    const { batch, patches, length } = this.#takeBatch();
    if (batch.length === 0) return this.#schedule();
    this.#inFlight++;
    this.#schedule();
    try {
      const body = JSON.stringify({ patches });
      settle(batch, await (this.maxPatchLength === SMALL_LENGTH ? this.socket.send(body) : this.socket.post(body)));
    } catch (error) {
      // A proxy may take less than the hub does. Only a patch that is too large by itself is refused for that.
      if (hasCode(error, "too_large") && batch.length > 1) {
        this.#maxLength = length / 2;
        this.#waiting.unshift(...batch);
      } else for (const { reject } of batch) reject(error);
    }
    this.#inFlight--;
    this.#schedule();
  }

  /** The oldest patch always goes, and small ones pass a large one that does not fit. */
  #takeBatch(): { batch: Waiting[]; patches: BatchedPatch[]; length: number } {
    const taken = { batch: [] as Waiting[], patches: [] as BatchedPatch[], length: 0 };
    const tooLarge: Waiting[] = [];
    for (const waiting of this.#waiting.splice(0, this.#sendsGroups ? GROUP_SIZE : Infinity)) {
      const patch = waiting.seal();
      const patchLength = lengthOf(patch);
      const length = taken.length + patchLength;
      if (patchLength > this.maxPatchLength) this.#adopt(waiting, patchLength);
      else if (length > this.#maxLength && taken.batch.length > 0) tooLarge.push(waiting);
      else {
        taken.batch.push(waiting);
        taken.patches.push(patch);
        taken.length = length;
      }
    }
    this.#waiting.unshift(...tooLarge);
    return taken;
  }
}

function lengthOf({ body, bodyAppend, parts }: BatchedPatch): number {
  const partsLength = parts?.reduce((sum, [, json]) => sum + json.length, 0) ?? 0;
  return PATCH_OVERHEAD + (body?.length ?? 0) + (bodyAppend?.length ?? 0) + partsLength;
}

function settle(batch: Waiting[], answer: unknown): void {
  const { results } = fieldsOf(answer);
  if (!Array.isArray(results) || results.length !== batch.length) throw incomplete("the answer to a batch", "results");
  batch.forEach(({ resolve, reject }, index) => {
    const result: BatchResult = results[index];
    if (result === null) resolve();
    else reject(new HarnessProtocolError(...refusal("a patch", result.status, { error: result.error })));
  });
}
