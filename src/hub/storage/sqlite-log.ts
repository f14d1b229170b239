// Checkpoints, which copy SQLite's write-ahead log into the database's file. Every write waits for the connection that
// runs one, so a large one gets a thread of its own.

import { Worker } from "node:worker_threads";
import type Sqlite from "better-sqlite3";

/** What a large commit has added to the log is given back down to this. */
const KEPT_BYTES = 8 * 1024 * 1024;

/** Pages in the log at which a checkpoint is due, and at which it is a large one. */
const DUE_PAGES = 1000;
const LARGE_PAGES = 4 * DUE_PAGES;

/** How long emptying the log waits for readers, while every write waits for it. */
const READER_WAIT_MS = 20;

export type Checkpoint = { busy: number; log: number; checkpointed: number };

export class WriteAheadLog {
  private readonly status: Sqlite.Statement<[], Checkpoint>;
  private checkpointer?: Worker;

  constructor(private readonly db: Sqlite.Database) {
    db.exec(`pragma wal_autocheckpoint = 0; pragma journal_size_limit = ${KEPT_BYTES}`);
    this.status = db.prepare("pragma wal_checkpoint(noop)");
  }

  /** The pages that are in the log only. They pile up while a backup reads an older state. */
  pendingPages(): number {
    const { log, checkpointed } = this.status.get() as Checkpoint;
    return log - checkpointed;
  }

  checkpointIfDue(): void {
    const pages = this.pendingPages();
    if (pages >= DUE_PAGES && !this.isLeftToCheckpointer(pages)) this.db.pragma("wal_checkpoint(passive)");
  }

  /** Cuts the log to nothing, and answers whether that was possible. */
  empty(): boolean {
    if (this.isLeftToCheckpointer(this.pendingPages())) return false;
    const timeout = this.db.pragma("busy_timeout", { simple: true });
    this.db.pragma(`busy_timeout = ${READER_WAIT_MS}`);
    try {
      return this.db.pragma("wal_checkpoint(truncate)", { simple: true }) === 0;
    } finally {
      this.db.pragma(`busy_timeout = ${timeout}`);
    }
  }

  async close(): Promise<void> {
    this.checkpointer?.postMessage("stop");
    await new Promise((resolve) => this.checkpointer?.once("exit", resolve) ?? resolve(0));
  }

  private isLeftToCheckpointer(pages: number): boolean {
    if (!this.checkpointer && pages >= LARGE_PAGES) {
      const workerData = { file: this.db.name, pagesLeft: DUE_PAGES };
      this.checkpointer = new Worker(new URL("./sqlite-checkpointer.js", import.meta.url), { workerData })
        // A failed checkpoint loses nothing, and a later commit starts another.
        .on("error", () => {})
        .on("exit", () => {
          this.checkpointer = undefined;
        });
    }
    return this.checkpointer !== undefined;
  }
}
