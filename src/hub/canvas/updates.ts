// Yjs updates from outside: checking them, and applying many at once.

import * as Y from "yjs";

/** Throws unless the update is whole and its structs make sense. Applying a broken one may change a document first. */
export function checkUpdate(update: Uint8Array): void {
  const { structs, ds } = Y.decodeUpdate(update);
  for (const struct of structs) {
    const { client, clock } = struct.id;
    if (struct.length < 1 || !Number.isSafeInteger(clock + struct.length)) throw new Error("a length is out of range");
    if (!(struct instanceof Y.Item)) continue;
    for (const earlier of [struct.origin, struct.rightOrigin, struct.parent]) {
      if (earlier instanceof Y.ID && earlier.client === client && earlier.clock >= clock) {
        throw new Error("an item refers to one that comes after it");
      }
    }
  }
  for (const ranges of ds.clients.values()) {
    if (ranges.some(({ len }) => len < 1)) throw new Error("a deleted range is empty");
  }
}

/** Yjs deletes by recursion, so types nested without end would make a canvas that cannot be cleared or loaded. */
const MAX_DEPTH = 256;

function checkDepth({ doc, beforeState }: Y.Transaction): void {
  for (const [client, structs] of doc.store.clients) {
    const clock = beforeState.get(client) ?? 0;
    for (const struct of structs.slice(structs.findLastIndex(({ id }) => id.clock < clock) + 1)) {
      if (!(struct instanceof Y.Item && struct.content instanceof Y.ContentType)) continue;
      let depth = 0;
      for (let type = struct.content.type.parent; type; type = type.parent) {
        if (++depth > MAX_DEPTH) throw new Error(`shared types nest more than ${MAX_DEPTH} levels deep`);
      }
    }
  }
}

export interface Applied {
  /** All that changed, as one update. */
  change: Uint8Array | undefined;
  /** The updates that depend on others which the document lacks. Only their applicable parts are in it. */
  early: Set<Uint8Array>;
}

/** Applies updates in one transaction, and answers those that are early. */
export function integrate(doc: Y.Doc, updates: Uint8Array[]): Applied["early"] {
  const early = new Set<Uint8Array>();
  doc.transact((transaction) => {
    for (const update of updates) {
      Y.applyUpdate(doc, update);
      if (!doc.store.pendingStructs && !doc.store.pendingDs) continue;
      // Left in the document, these would be sent without being stored, and could throw in another peer's update.
      doc.store.pendingStructs = doc.store.pendingDs = null;
      early.add(update);
    }
    checkDepth(transaction);
  });
  return early;
}

/** Like `integrate`, and merges the updates, in linear time where `Y.mergeUpdates` does not. */
export function applyTogether(doc: Y.Doc, updates: Uint8Array[]): Applied {
  const changes: Uint8Array[] = [];
  const collect = (change: Uint8Array): void => void changes.push(change);
  doc.on("update", collect);
  const early = integrate(doc, updates);
  doc.off("update", collect);
  // Yjs may follow up with a transaction of its own, to tidy the formatting of text.
  return { change: changes.length > 0 ? Y.mergeUpdates(changes) : undefined, early };
}

const MAX_EARLY_UPDATES = 1024;
const MAX_EARLY_BYTES = 1024 * 1024;
const MAX_EARLY_MS = 30_000;

/** Updates that wait for those they depend on. Their senders are asked to sync, so dropping one loses nothing. */
export class EarlyUpdates {
  private updates: Uint8Array[] = [];
  /** Of the leases under which agents sent them. */
  private readonly epochs = new Set<number>();
  private size = 0;
  private addedAt = 0;

  add(update: Uint8Array, epoch: number | undefined, now: number): void {
    if (this.updates.length >= MAX_EARLY_UPDATES || this.size + update.length > MAX_EARLY_BYTES) return;
    this.updates.push(update);
    if (epoch !== undefined) this.epochs.add(epoch);
    this.size += update.length;
    this.addedAt = now;
  }

  /** Offers them all as one update to `attempt`, which answers whether it has to wait longer. */
  async retry(now: number, attempt: (update: Uint8Array, epochs: number[]) => Promise<boolean>): Promise<void> {
    const merged = now - this.addedAt < MAX_EARLY_MS ? mergedOrNothing(this.updates) : undefined;
    this.updates = merged && (await attempt(merged, [...this.epochs])) ? [merged] : [];
    if (this.updates.length === 0) this.epochs.clear();
    this.size = this.updates[0]?.length ?? 0;
  }
}

function mergedOrNothing(updates: Uint8Array[]): Uint8Array | undefined {
  try {
    const merged = updates.length > 0 ? Y.mergeUpdates(updates) : undefined;
    if (merged) checkUpdate(merged);
    return merged;
  } catch {
    // Updates that contradict each other are no fault of the peers who are editing now.
    return undefined;
  }
}
