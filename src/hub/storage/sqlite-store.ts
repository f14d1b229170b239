import { once } from "node:events";
import { closeSync, existsSync, openSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import type Sqlite from "better-sqlite3";
import { messageOf, Refusal } from "../../protocol/errors.js";
import type { Query } from "./query.js";
import {
  connectSqlite,
  type Job,
  loadSqlite,
  type Outcome,
  SQLITE_FILE,
  statementCache,
  type Write,
} from "./sqlite-connection.js";
import { Conflict, type Session, type Store } from "./store.js";

/** The writer keeps nothing from one commit to the next, so a large young generation would only be idle memory. */
const WRITER_YOUNG_MB = 4;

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
  if (code === "SQLITE_FULL") return new Refusal("store_full", "the hub's disk is full, so nothing was stored");
  if (/^SQLITE_(IOERR|BUSY|CANTOPEN)/.test(code)) {
    return new Refusal("store_unavailable", `the hub cannot write to its disk (${code}); it may be full`);
  }
  return new Error(message);
}

/** Reads on this thread, where they cost microseconds, and writes on another. */
class SqliteStore implements Store {
  readonly dialect = "sqlite";
  readonly shared = false;
  lastOutageAt = 0;
  private readonly prepare: ReturnType<typeof statementCache>;
  private readonly writer: Worker;
  private readonly waiting: ((outcome: Outcome) => void)[] = [];
  private stopped?: Error;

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

  commit(writes: Query[]): Promise<void> {
    return this.run(
      writes.map((write): Write => {
        const { sql, values } = write.compile(this.dialect);
        return [sql, values, write.mustChange === true];
      }),
    );
  }

  exclusive<Result>(_key: string, work: (session: Session) => Promise<Result>): Promise<Result> {
    return work(this);
  }

  async ping(): Promise<void> {
    if (this.stopped) throw this.stopped;
  }

  scrub(): Promise<void> {
    return this.run("scrub");
  }

  async close(): Promise<void> {
    this.reader.close();
    if (!this.stopped) {
      const closed = Promise.allSettled([this.run("close"), once(this.writer, "exit")]);
      this.stopped = new Refusal("store_unavailable", "the hub is shutting down");
      await closed;
    }
    this.lock.close();
  }

  private run(job: Job): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.stopped) throw this.stopped;
      this.writer.postMessage(job);
      this.waiting.push((outcome) => {
        if (!outcome) return resolve();
        const error = errorOf(outcome);
        if (error instanceof Refusal) this.lastOutageAt = performance.now();
        reject(error);
      });
    });
  }
}
