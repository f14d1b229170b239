import type { Access } from "../access/access.js";
import { CONVERSATION_DELETED } from "../chat/topics.js";
import type { Core } from "../core.js";
import type { Feature } from "../http/route.js";
import { agentSocket, tokenRoute } from "./agents.js";
import { CANVAS_DELETED } from "./own-canvases.js";
import { Rooms } from "./rooms.js";
import { sessionRoute, viewerSocket } from "./viewers.js";

/** The canvas relay. */
export function canvasFeature(core: Core, access: Access): Feature {
  const rooms = new Rooms(core);
  const deletions = core.bus.subscribe(CONVERSATION_DELETED, ({ agentId, conversationId }) =>
    rooms.recheck({ agentId, canvasId: conversationId }),
  );
  const namedDeletions = core.bus.subscribe(CANVAS_DELETED, (key) => rooms.recheck(key));
  return {
    routes: [tokenRoute(core, access), sessionRoute(core, access)],
    sockets: [agentSocket(core, access, rooms), viewerSocket(core, access, rooms)],
    gauges: { canvases_loaded: { help: "Canvases in this node's memory", read: () => rooms.count } },
    close() {
      deletions.close();
      namedDeletions.close();
      return rooms.close();
    },
  };
}
