import type pg from "pg";
import { corkUntilNextTick } from "../../net/corking.js";
import { Refusal } from "../../protocol/errors.js";
import { statementOf } from "./postgres-connection.js";
import type { Query } from "./query.js";
import { Conflict, type Session } from "./store.js";

const UNTIMED = "; set local statement_timeout = 0; set local enable_seqscan = on";

/** pg takes a `query_timeout` of 0 to mean that of the pool, so this is the longest that a timer can wait. */
const NEVER_MS = 2 ** 31 - 1;

/**
 * One transaction on a borrowed connection. Nothing waits for `begin`, and `commit` travels with the writes, so a
 * rule that reads once and then commits costs two round trips.
 */
export class Transaction implements Session {
  /** The database failed while it had the commit, which may be stored although its caller hears that it is not. */
  isInDoubt = false;
  /** The commit found the disk full, and may use the store's reserve. */
  needsReserve = false;
  private isOpen = true;
  /** The first failure. The server answers in order, and what follows a failure only says that there was one. */
  private failure?: Error;

  constructor(
    private readonly client: pg.PoolClient,
    private readonly translate: (error: unknown) => Error,
    lockId?: bigint,
    private readonly isUntimed = false,
  ) {
    const lock = lockId === undefined ? "" : `; select pg_advisory_xact_lock('${lockId}')`;
    this.send(`begin read write${isUntimed ? UNTIMED : ""}${lock}`).catch(() => {});
  }

  async read<Row>(query: Query<Row>): Promise<Row[]> {
    return (await this.send(statementOf(query))).rows;
  }

  async commit(writes: Query[]): Promise<void> {
    const answers = [...writes.map(statementOf), "commit"].map((statement) => this.send(statement));
    this.isOpen = false;
    await Promise.allSettled(answers);
    // The server answers `commit` without an error when it rolls a failed transaction back.
    if (!this.failure) return;
    const code = this.failure instanceof Refusal && this.failure.code;
    this.isInDoubt = code === "store_unavailable";
    this.needsReserve = code === "store_full" && writes.some(({ mayUseReserve }) => mayUseReserve);
    throw this.failure;
  }

  /** Gives the connection back. Its next borrower's statements queue behind the rollback. */
  end(): void {
    if (this.isOpen) this.send("rollback").catch(() => {});
    this.isOpen = false;
    this.client.release(this.failure !== undefined && !(this.failure instanceof Conflict));
  }

  private send(statement: string | pg.QueryConfig): Promise<pg.QueryResult> {
    if (!this.isOpen) throw new Error("a session was used after its transaction had ended");
    const { stream } = this.client.connection;
    corkUntilNextTick(stream);
    const config = typeof statement === "string" ? { text: statement } : statement;
    return this.client
      .query(this.isUntimed ? ({ ...config, query_timeout: NEVER_MS } as pg.QueryConfig) : config)
      .catch((error) => {
        this.failure ??= this.translate(error);
        throw this.failure;
      });
  }
}
