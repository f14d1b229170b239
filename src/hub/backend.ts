import type { Logger } from "pino";
import type { Bus } from "./bus/bus.js";
import type { ClusterTransport } from "./bus/redis-transport.js";
import type { Settings } from "./options.js";
import { openSqliteStore } from "./storage/sqlite-store.js";
import type { Store } from "./storage/store.js";

/** Opens the store that the settings name, and connects the bus to other nodes if there can be any. */
export async function openBackend(settings: Settings, bus: Bus, log: Logger): Promise<Store> {
  const { dataDir, now, databaseUrl, redisUrl } = settings;
  if (!databaseUrl) return openSqliteStore(dataDir, now);
  const { openPostgresStore } = await import("./storage/postgres-store.js");
  let transport: ClusterTransport | undefined;
  // Nothing was published for a commit that failed, so if it was stored after all, every listener has missed it.
  const { store, databaseId } = await openPostgresStore(databaseUrl, redisUrl ? "node" : "alone", () => {
    bus.gap();
    transport?.lose();
  });
  if (!redisUrl) return store;
  try {
    const { openRedisTransport } = await import("./bus/redis-transport.js");
    transport = await openRedisTransport(redisUrl, databaseId, bus, log);
    bus.transport = transport;
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}
