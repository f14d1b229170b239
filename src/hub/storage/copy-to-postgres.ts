import { isDeepStrictEqual } from "node:util";
import { type Kysely, sql } from "kysely";
import { reasonOf } from "../service-url.js";
import { migrate } from "./migrations.js";
import { openPostgresStore } from "./postgres-store.js";
import { adHoc, query } from "./query.js";
import { indexEverything } from "./search-index.js";
import { holdsStore } from "./sqlite-connection.js";
import { openSqliteStore } from "./sqlite-store.js";
import { countAfterwards } from "./storage-use.js";
import { readOne, type Session, type Store, WHOLE_STORE } from "./store.js";
import type { Tables } from "./tables.js";

/** A batch ends at whichever comes first, so memory does not grow with the store. */
const BATCH_ROWS = 500;
const BATCH_BYTES = 8 * 1024 * 1024;

/** The new database has its own format and origin, and builds its own count of storage use and its own index. */
type Table = Exclude<keyof Tables, "format" | "origin" | "storageUse" | "passages" | "unindexed">;
type Row = Record<string, string | number | Buffer | null>;

/** Each after those that it refers to. They are written as keys so that a table that is left out does not compile. */
const TABLES = Object.keys({
  agents: 0,
  leases: 0,
  conversations: 0,
  offers: 0,
  credentials: 0,
  nonces: 0,
  messages: 0,
  blobs: 0,
  blobSlices: 0,
  patchLog: 0,
  sharedLog: 0,
  deliveries: 0,
  attachments: 0,
  canvases: 0,
  canvasUpdates: 0,
  erasures: 0,
  userDeletions: 0,
  jobs: 0,
  pushSubscriptions: 0,
  pushKeys: 0,
} satisfies Record<Table, 0>) as Table[];

/** How far the copy of one table has come. */
export interface CopyProgress {
  table: string;
  copied: number;
  total: number;
}

/**
 * Copies the SQLite store of a data folder into an empty PostgreSQL database, and gives the number of rows.
 * It is one transaction, which commits only if every value and every count agrees. No hub may be using either.
 */
export async function copyToPostgres(
  dataDir: string,
  databaseUrl: string,
  onProgress: (progress: CopyProgress) => void,
): Promise<number> {
  if (!(await holdsStore(dataDir))) {
    throw new Error(`there is no SQLite store in ${dataDir}; name the hub's data folder with --data`);
  }
  const source = await openSqliteStore(dataDir, Date.now);
  let target: Store | undefined;
  try {
    await migrate(source);
    target = (await openPostgresStore(databaseUrl, "copy")).store;
    await migrate(target);
    return await copyTables(source, target, onProgress);
  } finally {
    await target?.close();
    await source.close();
  }
}

function copyTables(source: Store, target: Store, onProgress: (progress: CopyProgress) => void): Promise<number> {
  return target.exclusive(WHOLE_STORE, async (session) => {
    for (const table of TABLES) {
      if (await countOf(session, table)) throw new Error("the database already holds a hub's data; name a new one");
    }
    for (const statement of countAfterwards.first) await session.read(statement);
    let rows = 0;
    for (const table of TABLES) {
      const total = await countOf(source, table);
      try {
        for await (const copied of copyTable(source, session, table)) {
          // Keeps hubs out for as long as the copy takes.
          await target.ping();
          onProgress({ table, copied, total });
        }
        if ((await countOf(session, table)) !== total) throw new Error("the number of rows differs");
      } catch (error) {
        throw new Error(`nothing was copied, because the table ${table} failed: ${reasonOf(error)}`);
      }
      rows += total;
    }
    await session.commit([...countAfterwards.last, indexEverything]);
    return rows;
  });
}

/** Yields the number of rows so far, after each batch. */
async function* copyTable(source: Session, target: Session, table: string): AsyncGenerator<number> {
  const insert = query((db, row: Row) => untyped(db).insertInto(table).values(row).returningAll());
  const rowAfter = query((db, p: { rowid: number }) =>
    untyped(db).selectFrom(table).selectAll().select("rowid").where("rowid", ">", p.rowid).orderBy("rowid").limit(1),
  );
  const copy = async (row: Row): Promise<void> => {
    const stored = await readOne(target, insert(row));
    const wrong = Object.keys(row).find((column) => !isDeepStrictEqual(stored?.[column], row[column]));
    if (wrong) throw new Error(`a value of ${wrong} came back changed`);
  };

  let next = await readOne(source, rowAfter({ rowid: 0 }));
  for (let copied = 0; next; ) {
    const batch: Row[] = [];
    for (let bytes = 0; next && batch.length < BATCH_ROWS && bytes < BATCH_BYTES; ) {
      const { rowid, ...row }: Row = next;
      batch.push(row);
      for (const value of Object.values(row)) bytes += typeof value === "number" ? 8 : (value?.length ?? 0);
      next = await readOne(source, rowAfter({ rowid: rowid as number }));
    }
    await Promise.all(batch.map(copy));
    copied += batch.length;
    yield copied;
  }
}

/** The copy treats all tables alike. */
const untyped = (db: Kysely<Tables>): Kysely<Record<string, Row>> => db as unknown as Kysely<Record<string, Row>>;

async function countOf(session: Session, table: Table): Promise<number> {
  const count = adHoc((db) => db.selectFrom(table).select(sql<number>`count(*)`.as("count")));
  return (await readOne(session, count))?.count ?? 0;
}
