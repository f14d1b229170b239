import type { Bus } from "./bus/bus.js";
import type { Settings } from "./options.js";
import { openSqliteStore } from "./storage/sqlite-store.js";
import type { Store } from "./storage/store.js";

/** Opens the store that the settings name, and connects the bus to other nodes if there can be any. */
export function openBackend({ dataDir, now }: Settings, _bus: Bus): Promise<Store> {
  return openSqliteStore(dataDir, now);
}
