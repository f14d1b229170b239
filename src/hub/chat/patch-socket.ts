// Batches of patches as frames, which cost a fraction of a request. Whatever would refuse a request closes the socket.

import { keepAlive } from "../../net/keep-alive.js";
import { Refusal } from "../../protocol/errors.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import { decodeText, parseJson, validate } from "../http/json-input.js";
import { asRefusal } from "../http/requests.js";
import type { Connection, SocketRoute } from "../http/route.js";
import { closeSocket } from "../http/upgrades.js";
import type { Lease } from "../records/agents.js";
import type { Batches } from "./patch-input.js";

/** A close code is this plus the status that a request would have got. */
const CLOSE_BASE = 4000;

export function patchSocket({ limits, log }: Core, access: Access, batches: Batches): SocketRoute {
  function serve(lease: Lease, { socket, stream, admit }: Connection): void {
    const refuse = (error: unknown): void => {
      const { status, message } = asRefusal(error, log);
      closeSocket(socket, CLOSE_BASE + status, message);
    };
    const release = access.guard.watch(lease, ({ refusal }) => refuse(refusal));
    socket.once("close", release);
    admit();
    keepAlive(socket, stream, 3);
    socket.on("message", async (frame: Buffer) => {
      if (socket.readyState !== socket.OPEN) return;
      try {
        if (socket.bufferedAmount > limits.viewerBacklogBytes) throw new Refusal("busy", "the answers are not read");
        access.rates.take(lease.agentId, limits.trustedRequestsPerSecond);
        const json = parseJson(decodeText(frame), limits.jsonDepth, "the frame", limits.jsonValues);
        socket.send(JSON.stringify(await batches.write(lease, validate(batches.schema, json, "the frame"))));
      } catch (error) {
        refuse(error);
      }
    });
  }

  return {
    path: RUNTIME_PATHS.patches,
    summary: "Batches of patches, each answered in turn, after an upgrade with a lease's credential",
    maxBytes: "requestBytes",
    async accept(incoming) {
      const lease = await access.lease.check(incoming);
      return (connection) => serve(lease, connection);
    },
  };
}
