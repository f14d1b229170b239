import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import type { Feature } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { keepSweeping } from "../storage/blobs.js";
import { abridgedRoutes } from "./abridged-routes.js";
import { AgentAsker } from "./agent-requests.js";
import { changeRoutes } from "./change-routes.js";
import { conversationRoutes } from "./conversation-routes.js";
import { deliveryRoutes } from "./delivery-routes.js";
import type { Eraser } from "./eraser.js";
import { Exports } from "./export.js";
import { Forks } from "./forks.js";
import { HeavyRequests } from "./heavy-requests.js";
import { hostRoutes } from "./host-routes.js";
import { Hosts } from "./hosts.js";
import { LongPolls } from "./long-poll.js";
import { messageRoutes } from "./message-routes.js";
import { patchRoutes } from "./patch-routes.js";
import { patchSocket } from "./patch-socket.js";
import { Patches } from "./patches.js";
import { runtimeRoutes } from "./runtime-routes.js";
import { sessionRoutes } from "./session-routes.js";
import { settingsRoutes } from "./settings-routes.js";
import { versionRoutes } from "./version-routes.js";

/** Conversations, prompts, replies and deliveries, for apps and for agents. */
export function chatFeature(core: Core, access: Access, ledgers: Ledgers, eraser: Eraser): Feature {
  const polls = new LongPolls(core.bus, ledgers);
  const heavy = new HeavyRequests(core.memory);
  const patches = new Patches(core, ledgers, heavy);
  const exports = new Exports(core, ledgers);
  const asker = new AgentAsker(core, ledgers);
  const hosts = new Hosts(core, ledgers, asker);
  const forks = new Forks(core, ledgers, asker, eraser);
  const stopSweeping = keepSweeping(core.store);
  return {
    routes: [
      ...conversationRoutes(core, access, ledgers, exports, eraser, hosts),
      ...messageRoutes(core, access, ledgers),
      ...versionRoutes(core, access, ledgers),
      ...abridgedRoutes(core, access, ledgers),
      ...settingsRoutes(core, access, ledgers),
      ...sessionRoutes(core, access, ledgers, asker, forks, hosts),
      ...hostRoutes(core, access, hosts),
      ...changeRoutes(core, access, ledgers, asker),
      asker.answerRoute(access),
      ...runtimeRoutes(core, access, ledgers, heavy),
      ...patchRoutes(access, patches),
      ...deliveryRoutes(access, ledgers, polls),
    ],
    sockets: [patchSocket(core, access, patches)],
    gauges: {
      ledgers: { help: "Agents whose chat state is in memory", read: () => ledgers.size },
      batched_patches_total: {
        help: "Patches received in batches, by request or socket",
        read: () => patches.batchedCount,
      },
      long_polls: { help: "Reads of deliveries that are waiting", read: () => polls.count },
    },
    async close() {
      polls.close();
      asker.close();
      eraser.close();
      forks.close();
      await Promise.all([heavy.close(), exports.close(), stopSweeping()]);
    },
  };
}
