import type { Logger } from "pino";
import type { Bus } from "./bus/bus.js";
import type { RedisTransport } from "./bus/redis-transport.js";
import { requireSameRedis } from "./bus/same-redis.js";
import { ADMIN_KEY_FILE, readLine, STORE_FILE } from "./local-hub.js";
import type { Settings } from "./options.js";
import { DiskReserve } from "./storage/disk-reserve.js";
import { holdsStore, SQLITE_FILE } from "./storage/sqlite-connection.js";
import { openSqliteStore } from "./storage/sqlite-store.js";
import type { Store } from "./storage/store.js";

/** Throws if the folder's SQLite store is not the one that its latest hub used. */
async function refuseWrongStore(dataDir: string): Promise<void> {
  if (readLine(dataDir, STORE_FILE) === "postgres") {
    throw new Error(
      `the hub of ${dataDir} keeps its data in PostgreSQL; give it --database-url, or delete ${STORE_FILE} to go on without that data`,
    );
  }
  // A hub writes its admin key only after it has made its tables, so a key without them means that they were lost.
  if (!readLine(dataDir, ADMIN_KEY_FILE) || (await holdsStore(dataDir))) return;
  throw new Error(
    `${dataDir} has an ${ADMIN_KEY_FILE}, but its ${SQLITE_FILE} is missing or empty; restore a backup into an empty folder, or delete ${ADMIN_KEY_FILE} to start an empty hub`,
  );
}

/** Opens the store that the settings name, and connects the bus to other nodes if there can be any. */
export async function openBackend(settings: Settings, bus: Bus, log: Logger): Promise<Store> {
  const { dataDir, now, databaseUrl, redisUrl } = settings;
  if (!databaseUrl) {
    new DiskReserve(dataDir).releaseMargin();
    await refuseWrongStore(dataDir);
    return openSqliteStore(dataDir, now);
  }
  const { openPostgresStore } = await import("./storage/postgres-store.js");
  let transport: RedisTransport | undefined;
  // Nothing was published for a commit that failed, so if it was stored after all, every listener has missed it.
  const { store, databaseId, listNodes } = await openPostgresStore(databaseUrl, redisUrl ? "node" : "alone", () => {
    bus.gap();
    transport?.lose();
  });
  if (!redisUrl) return store;
  try {
    const { openRedisTransport } = await import("./bus/redis-transport.js");
    transport = await openRedisTransport(redisUrl, databaseId, bus, log);
    await requireSameRedis(transport, listNodes, log);
    bus.transport = transport;
    return store;
  } catch (error) {
    await transport?.close();
    await store.close();
    throw error;
  }
}
