import { pino } from "pino";
import { Access } from "./access/access.js";
import { AdminKey } from "./access/admin-key.js";
import { openBackend } from "./backend.js";
import { Bus } from "./bus/bus.js";
import type { Core } from "./core.js";
import { spillWholeReplies } from "./ledger/format-1-replies.js";
import { announceLocalHub, makeDataDir, STORE_FILE, writeLine } from "./local-hub.js";
import { MemoryBudget } from "./memory-budget.js";
import { checkPublicUrl, type HubOptions, settingsOf } from "./options.js";
import { migrate } from "./storage/migrations.js";
import { detectRestore } from "./storage/restore-signs.js";

/** A running hub. */
export interface Hub {
  /** Where this machine reaches it. */
  readonly url: string;
  /** Where others reach it: the `publicUrl` option, or else `url`. */
  readonly publicUrl: string;
  /** Changes `publicUrl`, as when a tunnel has given its address. */
  setPublicUrl(url: string): void;
  /** Reading it throws on a node that shares a database and was not given the key. */
  readonly adminKey: string;
  /** Finishes requests in flight, closes sockets, and releases the store. Leases and replies outlive it. */
  close(): Promise<void>;
}

/** Starts a hub, and resolves when it answers. If it cannot start, the error's message is one line that says why. */
export async function startHub(options: HubOptions = {}): Promise<Hub> {
  const settings = settingsOf(options);
  const { dataDir, limits, publicUrl } = settings;
  makeDataDir(dataDir);
  const log = pino({ level: settings.logLevel, base: undefined }, process.stderr);
  const bus = new Bus(log);
  const store = await openBackend(settings, bus, log);

  // Each step that has succeeded adds its cleanup; they run last first.
  const cleanups: (() => unknown)[] = [() => store.close(), () => bus.transport?.close()];
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closing ??= (async () => {
      for (const cleanup of cleanups.toReversed()) await cleanup();
    })();
    return closing;
  };
  try {
    // Not imported above, so that they load while the store's thread starts.
    const { serveFeatures } = await import("./features.js");
    await migrate(store);
    await store
      .prepareFiles()
      .catch((err) => log.warn({ err }, "deleting may give no room back until the hub starts with more free disk"));
    const progress = await detectRestore(store, dataDir);
    cleanups.push(() => progress.close());
    const memory = new MemoryBudget();
    const core: Core = {
      dataDir,
      store,
      progress,
      bus,
      limits,
      memory,
      log,
      publicUrl,
      leaseMs: Math.round(settings.leaseSeconds * 1000),
    };
    await spillWholeReplies(core);
    const access = new Access(core);
    const adminKey = new AdminKey(core, access.credentials, dataDir);
    await adminKey.settle(settings.adminKey);
    const url = await serveFeatures(core, settings, access, adminKey, cleanups);
    writeLine(dataDir, STORE_FILE, store.dialect);
    cleanups.push(announceLocalHub(dataDir, url));
    log.info({ url, publicUrl, store: store.dialect }, "the hub is listening");
    return {
      url,
      get publicUrl(): string {
        return core.publicUrl ?? url;
      },
      setPublicUrl(given: string): void {
        core.publicUrl = checkPublicUrl({ ...settings, publicUrl: given });
      },
      get adminKey(): string {
        if (!adminKey.current) throw new Error("another node made the admin key; give it to this one as adminKey");
        return adminKey.current;
      },
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
