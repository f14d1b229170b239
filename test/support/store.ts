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
