// The patches of all replies of one lease, in shared requests. While one is in flight, the next gathers.

import { LIMITS } from "../../protocol/limits.js";
import type { BatchedPatch, BatchResult } from "../../protocol/runtime-api.js";
import { fieldsOf, HarnessProtocolError, incomplete, refusalError } from "../http/errors.js";
import { partJsonAt } from "./part-json.js";
import type { PatchSocket } from "./patch-socket.js";
import type { RuntimeChatPatchInput } from "./ports.js";
import { patchError } from "./prepared-clear.js";

/** Characters in one request, unless its first patch alone has more. */
const BATCH_LENGTH = 2 * 1024 * 1024;
/** About what a patch's ids and field names take. */
const PATCH_OVERHEAD = 200;

/**
 * Replies take turns in groups of this many. Sealing all at once would make each chunk wait for two whole rounds of
 * every reply, where this makes it wait for one, and a small batch stays in the processor's cache.
 */
const WRITERS_PER_TURN = 64;
/** So few turns are no crowd. They leave as one batch when none is in flight, which lets the most text merge. */
const FEW_TURNS = 2;
/** A crowd's batch leaves while fewer than this are in flight, so that the agent and the hub work at the same time. */
const FREE_IN_FLIGHT = 2;
/** Any further one waits this long, so that a distant hub or a slow disk does not set the pace. */
const OVERLAP_AFTER_MS = 2;
const UNUSED_AFTER_MS = 10_000;

interface Waiting {
  patch: BatchedPatch;
  length: number;
  resolve(): void;
  reject(error: unknown): void;
}

/** The writers that will seal their patches for one batch. */
interface Turn {
  writers: number;
  comes: Promise<void>;
  begin(): void;
}

export class PatchBatches {
  #waiting: Waiting[] = [];
  /** Writers that have something to send, and seal it when there is a place for it. */
  readonly #turns: Turn[] = [];
  #inFlight = 0;
  #isDue = false;
  #overlap: NodeJS.Timeout | undefined;
  readonly #unused: NodeJS.Timeout;
  #maxLength = BATCH_LENGTH;

  constructor(
    private readonly socket: PatchSocket,
    onUnused: () => void,
  ) {
    this.#unused = setTimeout(() => {
      if (this.#hasWork) return;
      socket.close();
      onUnused();
    }, UNUSED_AFTER_MS).unref();
  }

  get #hasWork(): boolean {
    return this.#inFlight + this.#waiting.length + this.#turns.length > 0;
  }

  get #isCrowded(): boolean {
    return this.#turns.length > FEW_TURNS;
  }

  add(input: RuntimeChatPatchInput): Promise<void> {
    return new Promise((resolve, reject) => {
      const patch = batchedPatch(input);
      this.#waiting.push({ patch, length: lengthOf(patch), resolve, reject });
      this.#plan();
    });
  }

  /** Resolves when a patch that is added at once leaves at once. */
  turn(): Promise<void> {
    let turn = this.#turns.at(-1);
    if (!turn || turn.writers === WRITERS_PER_TURN) {
      turn = newTurn();
      this.#turns.push(turn);
    }
    turn.writers++;
    this.#plan();
    return turn.comes;
  }

  #plan(): void {
    if (this.#inFlight < (this.#isCrowded ? FREE_IN_FLIGHT : 1)) this.#sendSoon();
    else if (this.#isCrowded) this.#overlap ??= setTimeout(this.#sendSoon, OVERLAP_AFTER_MS);
  }

  // An immediate, so that all that writes in one turn of the event loop, answered writers too, joins in.
  readonly #sendSoon = (): void => {
    if (this.#isDue) return;
    this.#isDue = true;
    setImmediate(this.#send);
  };

  readonly #send = async (): Promise<void> => {
    clearTimeout(this.#overlap);
    this.#overlap = undefined;
    // A patch that did not wait for a turn may follow one of its own reply, and must not overtake it.
    const maySend = this.#inFlight === 0 || this.#waiting.length === 0;
    if (maySend) for (const { begin } of this.#turns.splice(0, this.#isCrowded ? 1 : FEW_TURNS)) begin();
    // Those writers add their patches before this goes on.
    await undefined;
    this.#isDue = false;
    if (!maySend) return;
    if (this.#waiting.length > 0) await this.#post(this.#take());
    if (this.#hasWork) this.#plan();
    else this.#unused.refresh();
  };

  async #post(batch: Waiting[]): Promise<void> {
    this.#inFlight++;
    this.#plan();
    try {
      settle(batch, await this.socket.send(JSON.stringify({ patches: batch.map(({ patch }) => patch) })));
    } catch (error) {
      if (error instanceof HarnessProtocolError && error.status === 413 && batch.length > 1) this.#halve(batch);
      else for (const { reject } of batch) reject(error);
    }
    this.#inFlight--;
  }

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

function newTurn(): Turn {
  let begin = (): void => {};
  const comes = new Promise<void>((resolve) => {
    begin = resolve;
  });
  return { writers: 0, comes, begin };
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
