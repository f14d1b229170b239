// Room on PostgreSQL's disk, which the hub cannot measure: it learns that the disk is full from a write that fails.

import pg from "pg";

/** Below this, PostgreSQL's own vacuum comes soon enough. */
const VACUUM_BYTES = 4 * 1024 * 1024;

// Even a delete may need a new page. The table `reserve` holds about 2 MB for it, in pages that are nearly empty.
const MAKE_RESERVE = `
  select pg_advisory_xact_lock(1463896903, 2);
  create table if not exists reserve (filler bigint) with (fillfactor = 10)`;
const FILL_RESERVE = "insert into reserve select generate_series(1, 5000) where not exists (select from reserve)";
const RELEASE_RESERVE = "set local lock_timeout = 1000; truncate reserve";
const PROBE = "create temporary table probe on commit drop as select repeat('x', 1000) from generate_series(1, 1000)";

export class PostgresRoom {
  /** From a write that found the disk full, until a probe finds room. */
  isFull = false;
  private probing?: Promise<void>;

  constructor(private readonly pool: pg.Pool) {}

  /** Throws if the disk is still full. Callers share a probe, so a flood of health checks costs one. */
  async probe(): Promise<void> {
    if (!this.isFull) return;
    this.probing ??= this.write(`${FILL_RESERVE}; ${PROBE}`).finally(() => {
      this.probing = undefined;
    });
    await this.probing;
    this.isFull = false;
  }

  fillReserve(): Promise<void> {
    return this.write(`${MAKE_RESERVE}; ${FILL_RESERVE}`);
  }

  /** The caller has an error to report already. */
  releaseReserve(): Promise<void> {
    return this.write(RELEASE_RESERVE).catch(() => {});
  }

  /** Makes the room of deleted rows free for new ones, and gives what is at the end of a table back to the disk. */
  async vacuum(deletedBytes: Map<string, number>): Promise<void> {
    const tables = [...deletedBytes].filter(([, bytes]) => this.isFull || bytes >= VACUUM_BYTES);
    if (tables.length === 0) return;
    // The rows are gone either way, and PostgreSQL's own vacuum does what this one could not.
    await this.pool
      .query(`vacuum (skip_locked) ${tables.map(([table]) => pg.escapeIdentifier(table)).join()}`)
      .then(() => this.probe())
      .catch(() => {});
  }

  /** Statements that are sent together are one transaction. */
  private async write(statements: string): Promise<void> {
    await this.pool.query(`set transaction read write; ${statements}`);
  }
}
