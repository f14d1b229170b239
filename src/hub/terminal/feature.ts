import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import type { Feature } from "../http/route.js";
import { agentSocket, configRoute } from "./agents.js";
import { Hosts } from "./hosts.js";
import { Wire } from "./links.js";
import type { Seat } from "./seat.js";
import { sessionRoute, viewerSocket } from "./viewers.js";

/** The terminal bridge. */
export function terminalFeature(core: Core, access: Access): Feature {
  const wire = new Wire(core.bus);
  const hosts = new Hosts(core, wire);
  const seats = new Set<Seat>();
  return {
    routes: [configRoute(access), sessionRoute(core, access, hosts)],
    sockets: [agentSocket(core, access, hosts), viewerSocket(core, access, wire, seats)],
    gauges: {
      terminals: { help: "Terminals whose screen is in this node's memory", read: () => hosts.count },
      terminal_viewers: { help: "Terminal viewers connected to this node", read: () => seats.size },
    },
    close: () => hosts.close(),
  };
}
