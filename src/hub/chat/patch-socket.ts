// Batches of patches as frames, which cost a fraction of a request. Whatever would refuse a request closes the socket.

import { Refusal } from "../../protocol/errors.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import { decodeText } from "../http/json-input.js";
import { type SocketRoute, socketRoute } from "../http/route.js";
import { AnswerTurns } from "./answer-turns.js";
import type { Patches } from "./patches.js";

export function patchSocket({ limits }: Core, access: Access, patches: Patches): SocketRoute {
  const turns = new AnswerTurns();
  return socketRoute({
    path: RUNTIME_PATHS.patches,
    summary: "Batches of patches, answered in order, after an upgrade with a lease's credential",
    maxBytes: "requestBytes",
    authenticate: access.lease.check,
    closeCode: ({ status }) => 4000 + status,
    missedPings: 3,
    open(connection, lease) {
      const { socket } = connection;
      connection.admit(lease);
      // Not async: a bad frame must close the socket before the next one is read.
      connection.onFrame((frame) => {
        if (socket.bufferedAmount > limits.viewerBacklogBytes) throw new Refusal("busy", "the answers are not read");
        access.rates.take(lease.agentId, limits.trustedRequestsPerSecond);
        return patches
          .writeFrame(lease, decodeText(frame))
          .then((answer) => turns.send(() => socket.send(JSON.stringify(answer))));
      });
    },
  });
}
