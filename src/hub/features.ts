import type { Access } from "./access/access.js";
import type { AdminKey } from "./access/admin-key.js";
import { accessFeature } from "./access/feature.js";
import { canvasFeature } from "./canvas/feature.js";
import { Eraser } from "./chat/eraser.js";
import { chatFeature } from "./chat/feature.js";
import type { Core } from "./core.js";
import type { Feature } from "./http/route.js";
import { HubServer } from "./http/server.js";
import { inboxFeature } from "./inbox/feature.js";
import { leasesFeature } from "./leases/feature.js";
import { recoverAgents } from "./leases/restore.js";
import { Ledgers } from "./ledger/ledgers.js";
import { SharedLog } from "./ledger/shared-log.js";
import { operationsFeature } from "./operations/feature.js";
import { Metrics } from "./operations/metrics.js";
import type { Settings } from "./options.js";
import { pushFeature } from "./push/feature.js";
import { realtimeFeature } from "./realtime/feature.js";
import { searchFeature } from "./search/feature.js";
import { terminalFeature } from "./terminal/feature.js";
import { usersFeature } from "./users/feature.js";
import { webhooksFeature } from "./webhooks/feature.js";

/** Starts every feature and the server, and answers its address. It adds what ends them to `cleanups`. */
export async function serveFeatures(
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
