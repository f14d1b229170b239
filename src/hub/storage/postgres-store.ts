import { createHash } from "node:crypto";
import { sql } from "kysely";
import type pg from "pg";
import { Refusal } from "../../protocol/errors.js";
import { reasonOf, serviceUrlOf } from "../service-url.js";
import { errorOf, openPool, statementOf } from "./postgres-connection.js";
import { Membership, type NodeList, type Role } from "./postgres-membership.js";
import { PostgresRoom } from "./postgres-room.js";
import { Transaction } from "./postgres-transaction.js";
import { adHoc, type Query } from "./query.js";
import { type Session, type Store, WHOLE_STORE } from "./store.js";

// Two pools, so that transactions that wait for a lock never hold up a read.
const READERS = 4;
const WRITERS = 10;

type Facts = { id: string; encoding: string; place: string };

const facts = adHoc((db) => ({
  compile: () =>
    sql<Facts>`
      select system_identifier || '.' || oid as id, pg_encoding_to_char(encoding) as encoding,
        oid || '.' || to_regclass('agents')::oid as place
      from pg_control_system(), pg_database where datname = current_database()`.compile(db),
}));

/**
 * Opens a PostgreSQL database, whose `databaseId` is the same by whatever address it is reached.
 * `onDoubt` is called when the database is back after a commit that may have been stored although it failed.
 */
export async function openPostgresStore(
  url: string,
  role: Role,
  onDoubt?: () => void,
): Promise<{ store: Store; databaseId: string; listNodes: NodeList }> {
  const { href, address } = serviceUrlOf(url, "--database-url", ["postgres", "postgresql"]);
  const store = new PostgresStore(href, role, onDoubt);
  try {
    await store.ping();
    const [{ id, encoding }] = (await store.read(facts)) as [Facts];
    if (encoding !== "UTF8") throw new Error(`its encoding is ${encoding}; create it with the encoding UTF8`);
    return { store, databaseId: id, listNodes: store.membership.listNodes };
  } catch (error) {
    await store.close();
    throw new Error(`cannot use the database at ${address}: ${reasonOf(error)}`);
  }
}

const lockIdOf = (key: string): bigint => createHash("sha256").update(key).digest().readBigInt64BE();

class PostgresStore implements Store {
  readonly dialect = "postgres";
  readonly shared = true;
  lastOutageAt = 0;
  private isInDoubt = false;
  private readonly readers: pg.Pool;
  private readonly writers: pg.Pool;
  private readonly room: PostgresRoom;
  readonly membership: Membership;

  constructor(
    url: string,
    role: Role,
    private readonly onDoubt?: () => void,
  ) {
    this.readers = openPool(url, READERS, this.translate);
    this.writers = openPool(url, WRITERS, this.translate);
    this.room = new PostgresRoom(this.writers);
    this.membership = new Membership(openPool(url, 1, this.translate), role);
  }

  async read<Row>(query: Query<Row>): Promise<Row[]> {
    return (await this.readers.query(statementOf(query)).catch(this.fail)).rows;
  }

  commit(writes: Query[]): Promise<void> {
    return this.transact((session) => session.commit(writes));
  }

  exclusive<Result>(key: string, work: (session: Session) => Promise<Result>): Promise<Result> {
    return this.transact(work, lockIdOf(key), key === WHOLE_STORE);
  }

  now(): number {
    return this.membership.now();
  }

  async ping(): Promise<void> {
    await this.membership.ping().catch(this.fail);
    if (!this.isInDoubt) return;
    this.isInDoubt = false;
    this.onDoubt?.();
  }

  /** Loading a dump makes new tables. A standby and `pg_upgrade` keep both numbers, though not the server's own. */
  async place(): Promise<string> {
    const [{ place }] = (await this.read(facts)) as [Facts];
    return place;
  }

  requireRoom(): Promise<void> {
    return this.room.probe().catch(this.fail);
  }

  prepareFiles(): Promise<void> {
    return this.room.fillReserve().catch(this.fail);
  }

  scrub(deletedBytes = new Map<string, number>()): Promise<void> {
    return this.room.vacuum(deletedBytes);
  }

  async close(): Promise<void> {
    await Promise.all([this.readers.end(), this.writers.end()]);
    await this.membership.close();
  }

  private async transact<Result>(
    work: (session: Session) => Promise<Result>,
    lockId?: bigint,
    isUntimed?: boolean,
  ): Promise<Result> {
    const transaction = new Transaction(
      await this.writers.connect().catch(this.fail),
      this.translate,
      lockId,
      isUntimed,
    );
    try {
      return await work(transaction);
    } finally {
      transaction.end();
      this.isInDoubt ||= transaction.isInDoubt;
      if (transaction.needsReserve) await this.room.releaseReserve();
    }
  }

  private readonly translate = (cause: unknown): Error => {
    const error = errorOf(cause);
    if (error instanceof Refusal && error.code !== "busy") this.lastOutageAt = performance.now();
    if (error instanceof Refusal && error.code === "store_full") this.room.isFull = true;
    return error;
  };

  private readonly fail = (cause: unknown): never => {
    throw this.translate(cause);
  };
}
