import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../../protocol/errors.js";
import { readLine, STORE_FILE } from "../local-hub.js";
import { holdsStore, loadSqlite, SQLITE_FILE } from "./sqlite-connection.js";

/**
 * Copies the SQLite store of a data folder, as of one instant, to a new file that only its owner can read.
 * The hub may be running. To restore it, put the file into an empty data folder as `waggle.db`.
 */
export async function backUpStore(dataDir: string, target: string): Promise<void> {
  const source = join(dataDir, SQLITE_FILE);
  // A hub that has moved leaves its SQLite store behind, and a copy of that would lack all that has happened since.
  if (readLine(dataDir, STORE_FILE) === "postgres") {
    throw new Error(`the hub of ${dataDir} keeps its data in PostgreSQL; back that up with pg_dump`);
  }
  if (!(await holdsStore(dataDir)))
    throw new Error(`there is no SQLite store in ${dataDir}; for PostgreSQL, use pg_dump`);
  if (existsSync(target)) throw new Error(`${target} exists already; name a new file`);
  const Database = await loadSqlite();
  // Until it is whole it has another name, so that a copy that was cut short never passes for a backup.
  const draft = `${target}.${process.pid}.partial`;
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  const descriptor = openSync(draft, "wx", 0o600);
  let db: InstanceType<typeof Database> | undefined;
  try {
    db = new Database(source, { readonly: true });
    db.prepare("vacuum into ?").run(draft);
    fsyncSync(descriptor);
    renameSync(draft, target);
  } catch (cause) {
    rmSync(draft, { force: true });
    throw new Error(`cannot back up ${source}: ${messageOf(cause)}`, { cause });
  } finally {
    db?.close();
    closeSync(descriptor);
  }
}
