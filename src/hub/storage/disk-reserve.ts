// Deleting from SQLite takes room on the disk before it gives any back. A file in the data folder holds that room, so
// that no other program can take it.

import { randomBytes } from "node:crypto";
import { appendFileSync, statfsSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";

const RESERVE_FILE = "hub.reserve";
const MiB = 1024 * 1024;

/** What the reserve leaves free, and a starting hub needs for its small files. */
const MARGIN_BYTES = MiB / 4;

/** What the write-ahead log may hold that the database's file has no room for yet. */
const LOG_BYTES = 4 * MiB;

/** Deleting a row writes as many bytes as the row has, and the largest is a reply with its parts. */
const LARGEST_ROW_BYTES = 72 * MiB;

/** The reserve of a database of this size. */
const reserveFor = (storeBytes: number): number =>
  MiB * Math.ceil(1 + (Math.min(storeBytes, LOG_BYTES) + Math.min(storeBytes, LARGEST_ROW_BYTES)) / MiB);

export class DiskReserve {
  private readonly file: string;
  private size = 0;

  constructor(private readonly dataDir: string) {
    this.file = join(dataDir, RESERVE_FILE);
    this.measure();
  }

  /** The free bytes of the disk that are left once a database of this size has its reserve. */
  spareBytes(storeBytes: number): number {
    return this.freeBytes() - MARGIN_BYTES - Math.max(0, reserveFor(storeBytes) - this.size);
  }

  /** Makes the reserve fit a database of this size, as far as the disk allows. */
  fit(storeBytes: number): void {
    const wanted = reserveFor(storeBytes);
    if (this.size === wanted) return;
    if (this.measure() > wanted) this.release(this.size - wanted);
    let missing = Math.min(wanted - this.size, this.freeBytes() - MARGIN_BYTES);
    try {
      // Zeros would take no room on a file system that compresses.
      for (const block = randomBytes(MARGIN_BYTES); missing > 0; missing -= block.length) {
        appendFileSync(this.file, block.subarray(0, missing), { mode: 0o600 });
      }
    } finally {
      this.measure();
    }
  }

  /** Gives up some of the reserve, and answers whether there was any. */
  release(bytes: number): boolean {
    if (this.measure() === 0) return false;
    this.size = Math.max(0, this.size - bytes);
    truncateSync(this.file, this.size);
    return true;
  }

  /** Makes room for small files, so that a hub can start on a full disk. */
  releaseMargin(): void {
    const missing = MARGIN_BYTES - this.freeBytes();
    if (missing > 0) this.release(missing);
  }

  private measure(): number {
    this.size = statSync(this.file, { throwIfNoEntry: false })?.size ?? 0;
    return this.size;
  }

  private freeBytes(): number {
    const { blocks, bavail, bsize } = statfsSync(this.dataDir);
    // A file system that has no fixed size reports no blocks.
    return blocks === 0 ? Infinity : bavail * bsize;
  }
}
