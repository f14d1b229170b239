// The bare limit with a connection for each writer, which is told when its text is stored.

import { startScript } from "../rig/servers.js";
import { mapConcurrently } from "../rig/waiting.js";
import { connect, watch } from "./limit.js";
import { oneInFlight } from "./one-in-flight.js";

export async function start() {
  const server = await startScript("limit");
  let replies = 0;

  const open = (viewers) =>
    mapConcurrently(viewers, async (viewer) => {
      const id = replies++;
      await watch(server, id, viewer);
      const uplink = await connect(`${server.url}/write-and-wait`);
      let onStored;
      uplink.on("message", () => onStored());
      const send = (text) =>
        new Promise((resolve) => {
          onStored = resolve;
          uplink.send(JSON.stringify([id, text]));
        });
      return oneInFlight(send, () => send(null));
    });
  return { parts: { server: [server] }, open };
}
