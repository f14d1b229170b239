import type Sqlite from "better-sqlite3";

/** The store's file in a data folder. */
export const SQLITE_FILE = "waggle.db";

/** The page cache of each connection. The system caches the file too, and every commit empties a reader's cache. */
export const CACHE_KIB = 2048;

/** Loads the optional native driver, or says what to install. */
export async function loadSqlite(): Promise<typeof Sqlite> {
  try {
    const { default: Database } = await import("better-sqlite3");
    // The native part loads only with the first database.
    new Database(":memory:").close();
    return Database;
  } catch (cause) {
    throw new Error('the hub needs the better-sqlite3 package; run "npm install better-sqlite3@12"', { cause });
  }
}

/** Prepares each statement once. */
export function statementCache(db: Sqlite.Database): (sql: string) => Sqlite.Statement<unknown[]> {
  const prepared = new Map<string, Sqlite.Statement<unknown[]>>();
  return (sql) => {
    let statement = prepared.get(sql);
    if (!statement) {
      statement = db.prepare(sql);
      prepared.set(sql, statement);
    }
    return statement;
  };
}

/** One write, as it crosses to the writer's thread. */
export type Write = [sql: string, values: unknown[], mustChange: boolean];

/** What the writer's thread is asked to do. */
export type Job = Write[] | "scrub" | "close";

/** How a job went: `null`, or SQLite's error. The writer answers jobs in order. */
export type Outcome = null | { code: string; message: string };
