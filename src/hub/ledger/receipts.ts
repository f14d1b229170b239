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

/** The idempotency keys of one reply's patches, each with its patch, as pairs of fingerprints. */
export class Receipts {
  private patches?: Map<number, number>;

  /** `stored` is unpacked only if a receipt is ever asked for; a page of history never does. */
  constructor(private readonly stored: Buffer) {}

  get byteLength(): number {
    return this.patches ? this.patches.size * PAIR_BYTES : this.stored.length;
  }

  /** The fingerprint of the patch that was stored under a key. */
  get(key: number): number | undefined {
    return this.unpacked().get(key);
  }

  add(key: number, patch: number): void {
    this.unpacked().set(key, patch);
  }

  /** Little-endian doubles: key, patch, key, patch. */
  toBytes(): Uint8Array {
    if (!this.patches) return this.stored;
    const bytes = Buffer.alloc(this.byteLength);
    let at = 0;
    for (const [key, patch] of this.patches) at = bytes.writeDoubleLE(patch, bytes.writeDoubleLE(key, at));
    return bytes;
  }

  private unpacked(): Map<number, number> {
    if (this.patches) return this.patches;
    this.patches = new Map();
    for (let at = 0; at < this.stored.length; at += PAIR_BYTES) {
      this.patches.set(this.stored.readDoubleLE(at), this.stored.readDoubleLE(at + 8));
    }
    return this.patches;
  }
}
