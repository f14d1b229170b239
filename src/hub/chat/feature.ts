import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import type { Feature } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { abridgedRoutes } from "./abridged-routes.js";
import { AgentAsker } from "./agent-requests.js";
import { conversationRoutes } from "./conversation-routes.js";
import { deliveryRoutes } from "./delivery-routes.js";
import { LongPolls } from "./long-poll.js";
import { messageRoutes } from "./message-routes.js";
import { Batches } from "./patch-input.js";
import { patchRoutes } from "./patch-routes.js";
import { patchSocket } from "./patch-socket.js";
import { runtimeRoutes } from "./runtime-routes.js";
import { sessionRoutes } from "./session-routes.js";
import { settingsRoutes } from "./settings-routes.js";

/** Conversations, prompts, replies and deliveries, for apps and for agents. */
export function chatFeature(core: Core, access: Access, ledgers: Ledgers): Feature {
  const polls = new LongPolls(core.bus, ledgers);
  const batches = new Batches(core.limits, ledgers);
  const asker = new AgentAsker(core, ledgers);
  return {
    routes: [
      ...conversationRoutes(core, access, ledgers),
      ...messageRoutes(core, access, ledgers),
      ...abridgedRoutes(core, access, ledgers),
      ...settingsRoutes(core, access, ledgers),
      ...sessionRoutes(core, access, ledgers, asker),
      asker.answerRoute(access),
      ...runtimeRoutes(core, access, ledgers),
      ...patchRoutes(core, access, ledgers, batches),
      ...deliveryRoutes(access, ledgers, polls),
    ],
    sockets: [patchSocket(core, access, batches)],
    gauges: {
      ledgers: { help: "Agents whose chat state is in memory", read: () => ledgers.size },
      batched_patches_total: { help: "Patches received in batches, by request or socket", read: () => batches.count },
      long_polls: { help: "Reads of deliveries that are waiting", read: () => polls.count },
    },
    close() {
      polls.close();
      asker.close();
    },
  };
}
