import type { Dialect, Query } from "./query.js";

/** A commit that lost a race: a `mustChange` query changed nothing, or a unique or foreign key was broken. */
export class Conflict extends Error {
  override readonly name = "Conflict";
}

/** The key of `exclusive` for upgrading or copying a store, which takes as long as the store's size requires. */
export const WHOLE_STORE = "format";

/**
 * There are no interactive transactions: a rule reads, decides, and commits a list of writes that guard themselves.
 * A database that is full or out of reach throws a `Refusal`.
 */
export interface Session {
  /** Sees what has been committed, and nothing else. */
  read<Row>(query: Query<Row>): Promise<Row[]>;
  /** All or nothing, and on disk when it resolves. */
  commit(writes: Query[]): Promise<void>;
}

/** The database, whichever it is. */
export interface Store extends Session {
  readonly dialect: Dialect;
  /** Whether other processes may write to it too. */
  readonly shared: boolean;
  /** The `performance.now()` at which the database was last found full or out of reach, or 0. */
  readonly lastOutageAt: number;
  /**
   * Runs `work`, which may commit once, as its last step, while no other process works under the same key.
   * Callers in this process must not overlap under one key. `work` must use the given session, never the store.
   */
  exclusive<Result>(key: string, work: (session: Session) => Promise<Result>): Promise<Result>;
  /** The time that all nodes agree on, in Unix milliseconds. */
  now(): number;
  /** Throws if the database is out of reach. */
  ping(): Promise<void>;
  /** A name for the database itself, which no copy of it has. */
  place(): Promise<string>;
  /** Throws `store_full` unless there is room for so many bytes or, by default, for what was last refused. */
  requireRoom(bytes?: number): Promise<void>;
  /** Readies the database for `scrub` and for a full disk. It may take long, so call it before serving anyone. */
  prepareFiles(): Promise<void>;
  /**
   * Gives the room of deleted rows back and, where the database allows it, removes what is left of them from its files.
   * It holds up no write for long. When a deletion is over, `deletedBytes` says how much each table has lost.
   */
  scrub(deletedBytes?: Map<string, number>): Promise<void>;
  close(): Promise<void>;
}

/** The first row of a query, if there is one. */
export async function readOne<Row>(session: Session, query: Query<Row>): Promise<Row | undefined> {
  return (await session.read(query))[0];
}

/** Commits, and throws `refusal()` in place of a `Conflict`. */
export async function commitOr(session: Session, writes: Query[], refusal: () => Error): Promise<void> {
  try {
    await session.commit(writes);
  } catch (error) {
    throw error instanceof Conflict ? refusal() : error;
  }
}
