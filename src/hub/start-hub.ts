import { pino } from "pino";
import { Access } from "./access/access.js";
import { AdminKey } from "./access/admin-key.js";
import { accessFeature } from "./access/feature.js";
import { openBackend } from "./backend.js";
import { Bus } from "./bus/bus.js";
import { canvasFeature } from "./canvas/feature.js";
import { Eraser } from "./chat/eraser.js";
import { chatFeature } from "./chat/feature.js";
import type { Core } from "./core.js";
import type { Feature } from "./http/route.js";
import { HubServer } from "./http/server.js";
import { inboxFeature } from "./inbox/feature.js";
import { leasesFeature } from "./leases/feature.js";
import { recoverAgents } from "./leases/restore.js";
import { spillWholeReplies } from "./ledger/format-1-replies.js";
import { Ledgers } from "./ledger/ledgers.js";
import { SharedLog } from "./ledger/shared-log.js";
import { announceLocalHub, makeDataDir, STORE_FILE, writeLine } from "./local-hub.js";
import { MemoryBudget } from "./memory-budget.js";
import { operationsFeature } from "./operations/feature.js";
import { Metrics } from "./operations/metrics.js";
import { checkPublicUrl, type HubOptions, type Settings, settingsOf } from "./options.js";
import { pushFeature } from "./push/feature.js";
import { realtimeFeature } from "./realtime/feature.js";
import { searchFeature } from "./search/feature.js";
import { migrate } from "./storage/migrations.js";
import { detectRestore } from "./storage/restore-signs.js";
import { terminalFeature } from "./terminal/feature.js";
import { usersFeature } from "./users/feature.js";
import { webhooksFeature } from "./webhooks/feature.js";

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

async function serveFeatures(
  core: Core,
  settings: Settings,
  access: Access,
  adminKey: AdminKey,
  cleanups: (() => unknown)[],
): Promise<string> {
  const ledgers = new Ledgers(core, await SharedLog.load(core.store));
  await recoverAgents(core, ledgers);
  const eraser = new Eraser(core, ledgers);
  const metrics = new Metrics();
  const features: Feature[] = [
    accessFeature(core, access, adminKey),
    leasesFeature(core, access, ledgers),
    chatFeature(core, access, ledgers, eraser),
    usersFeature(core, access, ledgers, eraser),
    inboxFeature(core, access, ledgers),
    searchFeature(core, access, ledgers),
    pushFeature(core, access, settings.pushHosts),
    ...(settings.receiver ? [webhooksFeature(core, ledgers, settings.receiver)] : []),
    realtimeFeature(core, access, ledgers),
    canvasFeature(core, access),
    terminalFeature(core, access, ledgers),
    operationsFeature(core, access, metrics, () => features, settings.isReady),
    {
      routes: [],
      gauges: {
        sockets: { help: "Open WebSockets", read: () => server.socketCount },
        memory_budget_bytes: { help: "Memory for large things", read: () => core.memory.bytes },
        memory_held_bytes: { help: "The part of that budget which is in use", read: () => core.memory.used },
      },
    },
  ];
  const server = new HubServer(core, access.guard, features, settings, (...answer) => metrics.countAnswer(...answer));
  cleanups.push(
    () => ledgers.settled(),
    ledgers.keepSharedLogShort(),
    () => server.close(() => Promise.all(features.map((feature) => feature.close?.()))),
  );
  return server.listen(settings.host, settings.port);
}
