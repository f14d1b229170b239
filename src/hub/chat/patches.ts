// The way of patches into the ledger. A small request goes straight there. A large one is parsed on another thread,
// and its text is on disk before its rule runs, so that the ledger is held no longer than for a small one.

import { deserialize } from "node:v8";
import type { Refusal } from "../../protocol/errors.js";
import type { BatchResult } from "../../protocol/runtime-api.js";
import type { Core } from "../core.js";
import { lightText } from "../http/json-input.js";
import { refusalFrom } from "../job-thread.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { blobIdsOf, type StoredPatch, sumOf } from "../ledger/message-text.js";
import type { Lease } from "../records/leases.js";
import { type NewBlob, stageBlobs, unstageBlob } from "../storage/blobs.js";
import type { Piece } from "../storage/long-text.js";
import type { HeavyRequests } from "./heavy-requests.js";
import type { PatchGroup } from "./input-jobs.js";
import { LARGE_PATCH_BYTES, PatchParser, type PatchTarget, textsOf, type WriterPatch } from "./patch-input.js";
import { withoutUnchangedParts, writePatches } from "./replies.js";

type Outcomes = (Refusal | undefined)[];

/** Each method resolves when its patches are on disk. */
export class Patches {
  readonly parser: PatchParser;
  /** How many patches have come in batches, refused ones too. */
  batchedCount = 0;

  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
    private readonly heavy: HeavyRequests,
  ) {
    this.parser = new PatchParser(core.limits);
  }

  /** The frames of one agent resolve in the order in which they came. A frame that is no batch throws at once. */
  writeFrame(lease: Lease, text: string): Promise<{ results: BatchResult[] }> {
    return this.write(lease, this.parser.batch(text, "the frame")).then(this.answerBatch);
  }

  writeBatch(lease: Lease, bytes: Buffer): Promise<{ results: BatchResult[] }> {
    const text = lightText(bytes);
    return (text ? this.write(lease, this.parser.batch(text)) : this.writeHeavy(lease, bytes)).then(this.answerBatch);
  }

  async writePlain(lease: Lease, bytes: Buffer, target: PatchTarget): Promise<void> {
    const text = lightText(bytes);
    const [refusal] = await (text
      ? this.write(lease, [this.parser.plain(text, target)])
      : this.writeHeavy(lease, bytes, target));
    if (refusal) throw refusal;
  }

  private readonly answerBatch = (outcomes: Outcomes): { results: BatchResult[] } => {
    this.batchedCount += outcomes.length;
    return { results: outcomes.map((error) => (error ? { status: error.status, error } : null)) };
  };

  private write(lease: Lease, writes: (WriterPatch | Refusal)[]): Promise<Outcomes> {
    return this.ledgers.run("write", lease, (state) => writePatches(state, writes));
  }

  private writeHeavy(lease: Lease, bytes: Buffer, target?: PatchTarget): Promise<Outcomes> {
    return this.heavy.inTurn(lease.agentId, bytes, async (run) => {
      const outcomes: Outcomes = [];
      for (const serialized of await run("patches", { bytes, limits: this.core.limits, target })) {
        const group: PatchGroup = deserialize(serialized);
        const written =
          "blobs" in group
            ? this.writeLarge(lease, group.write, group.blobs)
            : this.write(
                lease,
                group.writes.map((write) => ("code" in write ? refusalFrom(write) : write)),
              );
        outcomes.push(...(await written));
      }
      return outcomes;
    });
  }

  private async writeLarge(lease: Lease, write: WriterPatch, blobs: NewBlob[]): Promise<Outcomes> {
    const { store } = this.core;
    const patch = await this.ledgers.run("read", lease, async (state) => {
      const reply = await state.message(write.conversationId, write.messageId);
      return reply?.state === "streaming" && reply.clearId === null
        ? withoutUnchangedParts(reply, write.patch)
        : undefined;
    });
    // It is a repeat, or will be refused, and neither needs its text.
    if (!patch) return this.write(lease, [write]);
    if (sumOf(textsOf<Piece>(patch)) <= LARGE_PATCH_BYTES)
      return this.write(lease, [{ ...write, patch: unpacked(patch, blobs) }]);

    const needed = blobIdsOf(textsOf<Piece>(patch));
    await stageBlobs(
      store,
      write.conversationId,
      blobs.filter(({ id }) => needed.has(id)),
    );
    const outcomes = await this.write(lease, [{ ...write, patch }]);
    // Should this fail, what was not kept expires all the same, only later.
    await store.commit([...needed].map((id) => unstageBlob(id, store.now()))).catch(() => {});
    return outcomes;
  }
}

/** A patch with its text in place of its spans. */
function unpacked(patch: StoredPatch, blobs: NewBlob[]): StoredPatch {
  const byId = new Map(blobs.map(({ id, bytes }) => [id, bytes as Buffer]));
  const textOf = (piece: Piece): string =>
    typeof piece === "string"
      ? piece
      : (byId.get(piece.blobId) as Buffer).toString("utf8", piece.start, piece.start + piece.bytes);
  const { body, bodyAppend, parts } = patch;
  return {
    ...patch,
    body: body && textOf(body),
    bodyAppend: bodyAppend && textOf(bodyAppend),
    parts: parts?.map(([index, part]) => [index, textOf(part)]),
  };
}
