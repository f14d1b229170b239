import type { Access } from "../access/access.js";
import { AgentAsker } from "../chat/agent-requests.js";
import type { Core } from "../core.js";
import type { Feature } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { agentSocket, configRoute } from "./agents.js";
import { Hosts } from "./hosts.js";
import { TerminalBus } from "./messages.js";
import type { ViewerSocket } from "./viewer-socket.js";
import { sessionRoute, viewerSocket } from "./viewers.js";

/** The terminal bridge. */
export function terminalFeature(core: Core, access: Access, ledgers: Ledgers): Feature {
  const bus = new TerminalBus(core.bus);
  const hosts = new Hosts(core, bus);
  const asker = new AgentAsker(core, ledgers);
  const sockets = new Set<ViewerSocket>();
  return {
    routes: [configRoute(core, access), sessionRoute(core, access, hosts, asker)],
    sockets: [agentSocket(core, access, hosts), viewerSocket(core, access, bus, sockets)],
    gauges: {
      terminals: { help: "Terminals whose screen is in this node's memory", read: () => hosts.count },
      terminal_viewers: { help: "Terminal viewers connected to this node", read: () => sockets.size },
    },
    close() {
      asker.close();
      hosts.close();
    },
  };
}
