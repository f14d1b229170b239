// The least that stores every chunk before it is shown: see `servers/limit.js`.

import { once } from "node:events";
import WebSocket from "ws";
import { startScript } from "../rig/servers.js";
import { mapConcurrently } from "../rig/waiting.js";

export async function connect(url) {
  const socket = new WebSocket(url);
  await once(socket, "open");
  return socket;
}

export async function watch(server, id, viewer) {
  const socket = await connect(`${server.url}/${id}`);
  socket.on("message", (text, isEnd) => (isEnd ? viewer.end() : viewer.hear(text.toString())));
}

export async function start() {
  const server = await startScript("limit");
  const uplink = await connect(`${server.url}/write`);
  let [batch, replies] = [[], 0];
  const flush = () => {
    uplink.send(JSON.stringify(batch));
    batch = [];
  };
  const send = (id, chunk) => batch.push(id, chunk) === 2 && setImmediate(flush);

  const open = (viewers) =>
    mapConcurrently(viewers, async (viewer) => {
      const id = replies++;
      await watch(server, id, viewer);
      return {
        write: (chunk) => send(id, chunk),
        end() {
          send(id, null);
          return viewer.done;
        },
      };
    });
  return { parts: { server: [server] }, open };
}
