import * as encoding from "lib0/encoding";
import * as Y from "yjs";

/** So many edits in one synchronous run are each an update of their own. */
const SINGLE_EDITS = 64;
/** A burst's update walks the whole document, which costs as much as one single edit for this many of its structs. */
const STRUCTS_PER_EDIT = 16;
/** An oversized frame ends its canvas, so a burst is cut after the edit that takes it past this size. */
const MERGED_BYTES = 512 * 1024;

/** Turns a document's own edits into updates: one for each, but few for the rest of a long synchronous burst. */
export class CanvasOutbox {
  /** How many edits there have been. */
  edits = 0;
  #run = 0;
  /** The document's state before the edits that are held back, and what they add, encoded only for its size. */
  #held: { from: Map<number, number>; added: Y.UpdateEncoderV1 } | undefined;

  /** Transactions from `remote` are not its own. */
  constructor(
    private readonly doc: Y.Doc,
    remote: unknown,
    private readonly send: (update: Uint8Array) => void,
  ) {
    const onUpdate = (update: Uint8Array): void => {
      this.edits++;
      send(update);
    };
    // Right after this event Yjs encodes the transaction, but only if anyone listens.
    doc.on("afterTransactionCleanup", (transaction) => {
      if (transaction.origin === remote || this.#holds(transaction)) doc.off("update", onUpdate);
      else doc.on("update", onUpdate);
    });
  }

  /** Sends what is held back. It runs by itself when the burst is over. */
  readonly release = (): void => {
    const held = this.#held;
    this.#held = undefined;
    this.#run = 0;
    if (held) this.send(Y.encodeStateAsUpdate(this.doc, Y.encodeStateVector(held.from)));
  };

  #holds(transaction: Y.Transaction): boolean {
    if (this.#run++ === 0) queueMicrotask(this.release);
    if (!this.#held && !this.#isWorthMerging()) return false;
    this.#held ??= { from: transaction.beforeState, added: new Y.UpdateEncoderV1() };
    this.edits++;
    writeAdded(this.#held.added, transaction);
    if (encoding.length(this.#held.added.restEncoder) > MERGED_BYTES) this.release();
    return true;
  }

  #isWorthMerging(): boolean {
    if (this.#run <= SINGLE_EDITS) return false;
    let structs = 0;
    for (const { length } of this.doc.store.clients.values()) structs += length;
    return this.#run * STRUCTS_PER_EDIT > structs;
  }
}

function writeAdded(encoder: Y.UpdateEncoderV1, { doc, beforeState }: Y.Transaction): void {
  for (const [client, structs] of doc.store.clients) {
    const from = beforeState.get(client) ?? 0;
    if (from === Y.getState(doc.store, client)) continue;
    for (const struct of structs.slice(Y.findIndexSS(structs, from))) {
      struct.write(encoder, Math.max(0, from - struct.id.clock));
    }
  }
}
