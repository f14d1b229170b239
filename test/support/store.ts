import { join } from "node:path";
import Database from "better-sqlite3";
import { queryPostgres } from "./database.js";

/** Runs one statement on a test hub's database, whichever it is, and answers its rows. */
export async function queryStore({ dataDir, databaseUrl }, text) {
  if (databaseUrl) return queryPostgres(databaseUrl, text);
  const database = new Database(join(dataDir, "waggle.db"));
  try {
    const statement = database.prepare(text);
    return statement.reader ? statement.all() : statement.run() && [];
  } finally {
    database.close();
  }
}

/** The tables in which any value holds `text`. */
export async function tablesHolding(hub, text) {
  const list = hub.databaseUrl
    ? "select tablename as name from pg_tables where schemaname = current_schema()"
    : "select name from sqlite_master where type = 'table'";
  const holds = (value) => (Buffer.isBuffer(value) ? value : String(value)).includes(text);
  const found = [];
  for (const { name } of await queryStore(hub, list)) {
    const rows = await queryStore(hub, `select * from "${name}"`);
    if (rows.some((row) => Object.values(row).some(holds))) found.push(name);
  }
  return found;
}
