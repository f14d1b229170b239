import { once } from "node:events";
import { closeSync, existsSync, openSync } from "node:fs";
import { stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import type Sqlite from "better-sqlite3";
import { messageOf, Refusal } from "../../protocol/errors.js";
import type { Query } from "./query.js";
import {
  type Chore,
  type Commit,
  connectSqlite,
  type Job,
  loadSqlite,
  type Outcome,
  SQLITE_FILE,
  statementCache,
  UNFINISHED,
} from "./sqlite-connection.js";
import { Conflict, type Session, type Store } from "./store.js";

/** The writer keeps nothing from one commit to the next, so a large young generation would only be idle memory. */
const WRITER_YOUNG_MB = 4;

/** How long a scrub waits for another program that is reading the log, such as a backup. */
const READER_PATIENCE_MS = 10_000;
const READER_RETRY_MS = 100;

/** A write changes a few pages, however little it holds. */
const WRITE_BYTES = 4096;

/** A disk with less room than this counts as full. */
const LEAST_ROOM_BYTES = 64 * 1024;

/** Opens the store in a data folder, which no other hub may be using. */
export async function openSqliteStore(dataDir: string, now: () => number): Promise<Store> {
  const lock = lockFolder(await loadSqlite(), dataDir);
  try {
    const reader = await connectSqlite(privateFile(join(dataDir, SQLITE_FILE)));
    return new SqliteStore(reader.exec("pragma query_only = on"), lock, now);
  } catch (error) {
    lock.close();
    throw error;
  }
}

/** SQLite gives its other files the mode of the first. */
function privateFile(path: string): string {
  // Closing any descriptor of a file drops this process's locks on it, so an existing file is left alone.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
  return path;
}

/** The system releases this lock when the process dies, however it dies. */
function lockFolder(Database: typeof Sqlite, dataDir: string): Sqlite.Database {
  const lock = new Database(privateFile(join(dataDir, "hub.lock")), { timeout: 0 });
  try {
    lock.pragma("journal_mode = MEMORY");
    return lock.exec("begin exclusive");
  } catch (cause) {
    lock.close();
    if ((cause as NodeJS.ErrnoException).code !== "SQLITE_BUSY") throw cause;
    throw new Error(`another hub is using the data folder ${dataDir}; stop it, or choose another with --data`);
  }
}

function errorOf({ code, message }: NonNullable<Outcome>): Error {
  if (code.startsWith("SQLITE_CONSTRAINT")) return new Conflict(message);
  if (code === "SQLITE_FULL") {
    return new Refusal(
      "store_full",
      "the hub's disk is full, so nothing was stored; delete conversations to make room",
    );
  }
  if (/^SQLITE_(IOERR|BUSY|CANTOPEN)/.test(code)) {
    return new Refusal("store_unavailable", `the hub cannot write to its disk (${code}); it may be full`);
  }
  return new Error(message);
}

const sizeOf = (value: unknown): number =>
  typeof value === "string" || value instanceof Uint8Array ? value.length : 0;

/** Reads on this thread, where they cost microseconds, and writes on another. */
class SqliteStore implements Store {
  readonly dialect = "sqlite";
  readonly shared = false;
  lastOutageAt = 0;
  private readonly prepare: ReturnType<typeof statementCache>;
  private readonly writer: Worker;
  private readonly waiting: ((outcome: Outcome) => void)[] = [];
  private stopped?: Error;
  /** The largest commit that the disk had no room for, until there is room for it. */
  private refusedBytes = 0;
  private emptyingLog?: { done: Promise<void>; patience: Promise<void> };

  constructor(
    private readonly reader: Sqlite.Database,
    private readonly lock: Sqlite.Database,
    readonly now: () => number,
  ) {
    this.prepare = statementCache(reader);
    this.writer = new Worker(new URL("./sqlite-writer.js", import.meta.url), {
      workerData: reader.name,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: WRITER_YOUNG_MB },
    });
    this.writer.on("message", (outcomes: Outcome[]) => {
      for (const [index, settle] of this.waiting.splice(0, outcomes.length).entries()) settle(outcomes[index] ?? null);
    });
    this.writer.on("error", (error) => {
      this.stopped = new Refusal("store_unavailable", `the store's writer has stopped: ${messageOf(error)}`);
      for (const settle of this.waiting.splice(0)) settle({ code: "", message: this.stopped.message });
    });
  }

  async read<Row>(query: Query<Row>): Promise<Row[]> {
    await this.ping();
    const { sql, values } = query.compile(this.dialect);
    return this.prepare(sql).all(values) as Row[];
  }

  async commit(writes: Query[]): Promise<void> {
    const commit: Commit = { writes: [], bytes: 0, mayUseReserve: false };
    for (const write of writes) {
      const { sql, values } = write.compile(this.dialect);
      commit.writes.push([sql, values, write.mustChange === true]);
      commit.bytes += values.reduce<number>((sum, value) => sum + sizeOf(value), WRITE_BYTES);
      commit.mayUseReserve ||= write.mayUseReserve === true;
    }
    const error = await this.attempt(commit);
    if (error instanceof Refusal) this.lastOutageAt = performance.now();
    if (error) throw error;
  }

  exclusive<Result>(_key: string, work: (session: Session) => Promise<Result>): Promise<Result> {
    return work(this);
  }

  async ping(): Promise<void> {
    if (this.stopped) throw this.stopped;
  }

  async place(): Promise<string> {
    // Where a file's birth is not recorded, Node gives 0 or the time of its last change, so that is moved on first.
    await utimes(this.reader.name, new Date(), new Date()).catch(() => {});
    const { birthtimeNs, ctimeNs, ino } = await stat(this.reader.name, { bigint: true });
    return birthtimeNs === 0n || birthtimeNs === ctimeNs ? `inode ${ino}` : `born ${birthtimeNs}`;
  }

  async requireRoom(bytes?: number): Promise<void> {
    const needed = bytes ?? Math.max(this.refusedBytes, LEAST_ROOM_BYTES);
    const error = await this.attempt({ writes: [], bytes: needed, mayUseReserve: false });
    if (error) throw error;
    if (bytes === undefined) this.refusedBytes = 0;
  }

  async prepareFiles(): Promise<void> {
    await this.finishes("makeShrinkable");
  }

  async scrub(): Promise<void> {
    while (!(await this.finishes("shrink")));
    if (!this.emptyingLog && (await this.finishes("emptyLog"))) return;
    this.emptyingLog ??= { done: this.emptyLogLater(), patience: pause(READER_PATIENCE_MS, undefined, { ref: false }) };
    await Promise.race([this.emptyingLog.done, this.emptyingLog.patience]);
  }

  async close(): Promise<void> {
    this.reader.close();
    if (!this.stopped) {
      const closed = Promise.allSettled([this.finishes("close"), once(this.writer, "exit")]);
      this.stopped = new Refusal("store_unavailable", "the hub is shutting down");
      await closed;
    }
    this.lock.close();
  }

  /** Goes on after its callers have stopped waiting. Jobs run in order, so a success covers every earlier commit. */
  private async emptyLogLater(): Promise<void> {
    try {
      do await pause(READER_RETRY_MS);
      while (!(await this.finishes("emptyLog")));
    } finally {
      this.emptyingLog = undefined;
    }
  }

  private async attempt(commit: Commit): Promise<Error | null> {
    const outcome = await this.run(commit);
    if (outcome?.code === "SQLITE_FULL") this.refusedBytes = Math.max(this.refusedBytes, commit.bytes);
    return outcome && errorOf(outcome);
  }

  private async finishes(chore: Chore): Promise<boolean> {
    const outcome = await this.run(chore);
    if (outcome && outcome.code !== UNFINISHED.code) throw errorOf(outcome);
    return outcome === null;
  }

  private run(job: Job): Promise<Outcome> {
    return new Promise((resolve) => {
      if (this.stopped) throw this.stopped;
      this.writer.postMessage(job);
      this.waiting.push(resolve);
    });
  }
}
