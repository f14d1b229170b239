// Work that the hub does not have yet, kept in IndexedDB so that it outlives a reload. It is the signed-in owner's:
// every tab sees it, a share link's page never opens it, and signing out wipes it.

import { deleteDB, type IDBPDatabase, openDB } from "idb";

const DATABASE = "waggle";
const RECORDS = "saved-work";

/** Records of one kind, by key. No call rejects: where the browser refuses storage, nothing is kept. */
export interface SavedWork<Value> {
  /** Every record, in the order of the keys. */
  list(): Promise<{ key: string; value: Value }[]>;
  get(key: string): Promise<Value | undefined>;
  /** Answers whether the record is now on disk. */
  put(key: string, value: Value): Promise<boolean>;
  remove(key: string): Promise<void>;
}

let connection: Promise<IDBPDatabase> | undefined;

async function connect(): Promise<IDBPDatabase> {
  const database = await openDB(DATABASE, 1, {
    upgrade: (created) => void created.createObjectStore(RECORDS),
    // Another tab is wiping it.
    blocking() {
      database.close();
      connection = undefined;
    },
  });
  return database;
}

/**
 * The records under `name`, such as `prompts`. Calls take effect in the order in which they are made.
 * What was opened before a wipe keeps nothing after it, so open it with the component or object that uses it.
 */
export function openSavedWork<Value>(name: string): SavedWork<Value> {
  connection ??= connect();
  const opened = connection.catch(() => undefined);
  const attempt = <Result>(work: (database: IDBPDatabase) => Promise<Result>): Promise<Result | undefined> =>
    opened.then((database) => database && work(database)).catch(() => undefined);
  return {
    // An array sorts after every string.
    list: async () => (await attempt((db) => db.getAll(RECORDS, IDBKeyRange.bound([name], [name, []])))) ?? [],
    get: async (key) => (await attempt((db) => db.get(RECORDS, [name, key])))?.value,
    put: async (key, value) => (await attempt((db) => db.put(RECORDS, { key, value }, [name, key]))) !== undefined,
    remove: (key) => attempt((db) => db.delete(RECORDS, [name, key])),
  };
}

/** Removes all saved work, for every tab. It never rejects. */
export async function wipeSavedWork(): Promise<void> {
  const closing = connection;
  connection = undefined;
  closing?.then((database) => database.close()).catch(() => {});
  try {
    await deleteDB(DATABASE);
  } catch {
    // A browser that refuses storage has kept nothing.
  }
}
