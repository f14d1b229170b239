/** A 53-bit fingerprint, never 0. It guards an agent against its own mistakes, so it need not resist an attacker. */
export function fingerprint(text: string): number {
  let low = 0x811c9dc5;
  let high = 0x2545f491;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    low = Math.imul(low ^ unit, 0x9e3779b1);
    low ^= low >>> 15;
    high = Math.imul(high ^ unit, 0x85ebca6b);
    high ^= high >>> 13;
  }
  return (Math.imul(high ^ low, 0xc2b2ae35) >>> 11) * 2 ** 32 + (low >>> 0) || 1;
}

const PAIR_BYTES = 16;

/** A reply keeps at least this many of its newest receipts, and at most twice as many. A retry is never that late. */
const GENERATION = 12_000;

/** The idempotency keys of one reply's newest patches, each with its patch, as pairs of fingerprints. */
export class Receipts {
  private older?: ReceiptTable;
  private newer = new ReceiptTable();

  /** `stored` is unpacked only if a receipt is ever asked for; a page of history never does. */
  constructor(private stored?: Buffer) {}

  get byteLength(): number {
    return this.stored?.length ?? ((this.older?.count ?? 0) + this.newer.count) * PAIR_BYTES;
  }

  /** The fingerprint of the patch that was stored under a key. */
  get(key: number): number | undefined {
    this.unpack();
    return this.newer.get(key) ?? this.older?.get(key);
  }

  add(key: number, patch: number): void {
    this.unpack();
    if (this.newer.count === GENERATION) [this.older, this.newer] = [this.newer, new ReceiptTable()];
    this.newer.add(key, patch);
  }

  /** Little-endian doubles: key, patch, key, patch. The older generation comes first. */
  toBytes(): Uint8Array {
    if (this.stored) return this.stored;
    const view = new DataView(new ArrayBuffer(this.byteLength));
    let at = 0;
    for (const { slots } of this.older ? [this.older, this.newer] : [this.newer]) {
      for (const value of slots) if (value !== 0) view.setFloat64(8 * at++, value, true);
    }
    return new Uint8Array(view.buffer);
  }

  private unpack(): void {
    const { stored } = this;
    if (!stored) return;
    this.stored = undefined;
    for (let at = 0; at < stored.length; at += PAIR_BYTES)
      this.add(stored.readDoubleLE(at), stored.readDoubleLE(at + 8));
  }
}

/** A reply gains fifty receipts a second, so they live in an open-addressed table that the garbage collector never walks. */
class ReceiptTable {
  slots = new Float64Array(0);
  count = 0;

  get(key: number): number | undefined {
    return this.count === 0 ? undefined : this.slots[this.slotOf(key) + 1] || undefined;
  }

  add(key: number, patch: number): void {
    if (this.count * 8 >= this.slots.length * 3) this.grow();
    this.put(key, patch);
    this.count++;
  }

  private slotOf(key: number): number {
    const mask = this.slots.length - 1;
    let slot = (key << 1) & mask;
    while (this.slots[slot] !== 0 && this.slots[slot] !== key) slot = (slot + 2) & mask;
    return slot;
  }

  private put(key: number, patch: number): void {
    const slot = this.slotOf(key);
    this.slots[slot] = key;
    this.slots[slot + 1] = patch;
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Float64Array(Math.max(8, old.length * 2));
    for (let slot = 0; slot < old.length; slot += 2) {
      if (old[slot] !== 0) this.put(old[slot] as number, old[slot + 1] as number);
    }
  }
}
