import * as Y from "yjs";

/** So many edits in one synchronous run are each an update of their own. */
const SINGLE_EDITS = 64;
/** A burst's update walks the whole document, which costs as much as one single edit for this many of its structs. */
const STRUCTS_PER_EDIT = 16;
/** An oversized frame ends its canvas, so a burst is cut at about this size. */
const MERGED_BYTES = 512 * 1024;

/** Turns a document's own edits into updates: one for each, but few for the rest of a long synchronous burst. */
export class CanvasOutbox {
  /** How many edits there have been. */
  edits = 0;
  #run = 0;
  /** The updates of this run that have left singly. Held ones are not encoded, and are taken to be like them. */
  #singles = 0;
  #singleBytes = 0;
  /** The document's state before the edits that are held back. */
  #heldFrom: Map<number, number> | undefined;

  /** Transactions from `remote` are not its own. */
  constructor(
    private readonly doc: Y.Doc,
    remote: unknown,
    private readonly send: (update: Uint8Array) => void,
  ) {
    const onUpdate = (update: Uint8Array): void => {
      this.edits++;
      this.#singles++;
      this.#singleBytes += update.length;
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
    const from = this.#heldFrom;
    this.#heldFrom = undefined;
    this.#run = this.#singles = this.#singleBytes = 0;
    if (from) this.send(Y.encodeStateAsUpdate(this.doc, Y.encodeStateVector(from)));
  };

  #holds({ beforeState }: Y.Transaction): boolean {
    if (this.#run++ === 0) queueMicrotask(this.release);
    if (!this.#heldFrom && !this.#isWorthMerging()) return false;
    this.#heldFrom ??= beforeState;
    this.edits++;
    if ((this.#run - this.#singles) * this.#singleBytes > MERGED_BYTES * this.#singles) this.release();
    return true;
  }

  #isWorthMerging(): boolean {
    if (this.#run <= SINGLE_EDITS) return false;
    let structs = 0;
    for (const { length } of this.doc.store.clients.values()) structs += length;
    return this.#run * STRUCTS_PER_EDIT > structs;
  }
}
