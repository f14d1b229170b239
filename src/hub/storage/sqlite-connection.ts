import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import type Sqlite from "better-sqlite3";
import { messageOf } from "../../protocol/errors.js";
import { RESTORED_FILE, writeLine } from "../local-hub.js";

/** The store's file in a data folder. */
export const SQLITE_FILE = "waggle.db";

/** The page cache of each connection. The system caches the file too, and every commit empties a reader's cache. */
const CACHE_KIB = 2048;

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

const hasTables = (db: Sqlite.Database): boolean => db.prepare("select 1 from sqlite_master").get() !== undefined;

/** Opens a connection whose commits and checkpoints reach the disk. */
export async function connectSqlite(file: string): Promise<Sqlite.Database> {
  const Database = await loadSqlite();
  let db: Sqlite.Database | undefined;
  try {
    db = new Database(file);
    // A hub leaves its store with a write-ahead log, so one that has tables and another journal came from a backup.
    if (db.pragma("journal_mode", { simple: true }) !== "wal" && hasTables(db))
      writeLine(dirname(file), RESTORED_FILE, "");
    // On macOS a plain fsync stops at the drive's cache.
    return db.exec(`
      pragma fullfsync = on;
      pragma checkpoint_fullfsync = on;
      pragma synchronous = full;
      pragma journal_mode = wal;
      pragma cache_size = -${CACHE_KIB}`);
  } catch (cause) {
    db?.close();
    throw new Error(`cannot open ${file}: ${messageOf(cause)}`, { cause });
  }
}

/** Whether a data folder has a SQLite store with tables in it. */
export async function holdsStore(dataDir: string): Promise<boolean> {
  const file = join(dataDir, SQLITE_FILE);
  // Opening an empty file would delete the write-ahead log beside it, which may be all that is left.
  if (!statSync(file, { throwIfNoEntry: false })?.size) return false;
  const db = await connectSqlite(file);
  try {
    return hasTables(db);
  } finally {
    db.close();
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

/** Writes that succeed or fail together. */
export interface Commit {
  writes: Write[];
  /** The room that they need. */
  bytes: number;
  mayUseReserve: boolean;
}

export type Chore = "shrink" | "emptyLog" | "makeShrinkable" | "close";

/** What the writer's thread is asked to do. */
export type Job = Commit | Chore;

/** How a job went: `null`, or SQLite's error. The writer answers jobs in order. */
export type Outcome = null | { code: string; message: string };

/** The outcome of a chore that must be asked for again. */
export const UNFINISHED = { code: "UNFINISHED", message: "" };
