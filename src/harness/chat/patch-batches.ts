// The patches of all replies of one lease, in shared requests. One is in flight, and the next gathers meanwhile.

import { LIMITS } from "../../protocol/limits.js";
import type { BatchedPatch, BatchResult } from "../../protocol/runtime-api.js";
import { fieldsOf, HarnessProtocolError, incomplete, refusalError } from "../http/errors.js";
import { partJsonAt } from "./part-json.js";
import type { RuntimeChatPatchInput } from "./ports.js";
import { patchError } from "./prepared-clear.js";

/** Characters in one request, unless its first patch alone has more. */
const BATCH_LENGTH = 2 * 1024 * 1024;
/** About what a patch's ids and field names take. */
const PATCH_OVERHEAD = 200;

interface Waiting {
  patch: BatchedPatch;
  length: number;
  resolve(): void;
  reject(error: unknown): void;
}

export class PatchBatches {
  #waiting: Waiting[] = [];
  #isBusy = false;
  #maxLength = BATCH_LENGTH;

  constructor(
    private readonly post: (body: string) => Promise<unknown>,
    private readonly onIdle: () => void,
  ) {}

  add(input: RuntimeChatPatchInput): Promise<void> {
    return new Promise((resolve, reject) => {
      const patch = batchedPatch(input);
      this.#waiting.push({ patch, length: lengthOf(patch), resolve, reject });
      if (this.#isBusy) return;
      this.#isBusy = true;
      setImmediate(this.#sendNext);
    });
  }

  // It runs as an immediate, so that all that writes in one turn of the event loop, answered writers too, joins in.
  readonly #sendNext = async (): Promise<void> => {
    if (this.#waiting.length === 0) {
      this.#isBusy = false;
      return this.onIdle();
    }
    const batch = this.#take();
    try {
      settle(batch, await this.post(JSON.stringify({ patches: batch.map(({ patch }) => patch) })));
    } catch (error) {
      if (error instanceof HarnessProtocolError && error.status === 413 && batch.length > 1) this.#halve(batch);
      else for (const { reject } of batch) reject(error);
    }
    setImmediate(this.#sendNext);
  };

  /** Small patches pass a large one that does not fit, unless they are of its reply. The oldest always goes. */
  #take(): Waiting[] {
    const batch: Waiting[] = [];
    const left: Waiting[] = [];
    const passed = new Set<string>();
    let room = this.#maxLength;
    for (const waiting of this.#waiting) {
      const { messageId } = waiting.patch;
      const fits = batch.length === 0 || (waiting.length <= room && batch.length < LIMITS.patchesPerBatch);
      if (fits && (left.length === 0 || !passed.has(messageId))) {
        batch.push(waiting);
        room -= waiting.length;
      } else {
        left.push(waiting);
        passed.add(messageId);
      }
    }
    this.#waiting = left;
    return batch;
  }

  /** A proxy may take less than the hub does. Only a patch that is too large by itself is refused for that. */
  #halve(batch: Waiting[]): void {
    this.#maxLength = batch.reduce((sum, { length }) => sum + length, 0) / 2;
    this.#waiting = batch.concat(this.#waiting);
  }
}

function batchedPatch(input: RuntimeChatPatchInput): BatchedPatch {
  const { parts, changedParts } = input;
  return {
    conversationId: input.conversationId,
    messageId: input.messageId,
    key: input.operationKey,
    body: input.body,
    bodyAppend: input.bodyAppend,
    bodyFrom: input.bodyFrom,
    parts: parts && (changedParts ?? [...parts.keys()]).map((index) => [index, partJsonAt(parts, index)]),
    partCount: changedParts ? undefined : parts?.length,
    state: input.state === "streaming" ? undefined : (input.state as BatchedPatch["state"]),
    stopReason: input.stopReason,
  };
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
    else reject(patchError(refusalError("a patch", result.status, { error: result.error })));
  });
}
