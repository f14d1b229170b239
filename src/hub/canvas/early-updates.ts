const MAX_UPDATES = 1024;
const MAX_BYTES = 1024 * 1024;
const MAX_WAIT_MS = 30_000;

/** Updates that wait for those they depend on. Their senders are asked to sync, so dropping one loses nothing. */
export class EarlyUpdates<Edit extends { bytes: Uint8Array }> {
  private edits: Edit[] = [];
  private size = 0;
  private addedAt = 0;

  add(edit: Edit, now: number): void {
    if (this.edits.length >= MAX_UPDATES || this.size + edit.bytes.length > MAX_BYTES) return;
    this.edits.push(edit);
    this.size += edit.bytes.length;
    this.addedAt = now;
  }

  /** Offers them all to `attempt`, which answers those that have to wait longer. */
  async retry(now: number, attempt: (edits: Edit[]) => Promise<Edit[]>): Promise<void> {
    if (this.edits.length === 0) return;
    this.edits = now - this.addedAt < MAX_WAIT_MS ? await attempt(this.edits) : [];
    this.size = this.edits.reduce((sum, { bytes }) => sum + bytes.length, 0);
  }
}
