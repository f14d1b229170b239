// One awaited `fetch` PATCH a chunk. The server does nothing, so a chunk counts as seen once it is answered.

import assert from "node:assert/strict";
import { startScript } from "../rig/servers.js";

export async function start() {
  const server = await startScript("nothing");
  const writerFor = (viewer) => {
    let last = Promise.resolve();
    async function send(chunk) {
      const answer = await fetch(server.url, { method: "PATCH", body: JSON.stringify({ body_append: chunk }) });
      assert.equal(answer.status, 204);
      viewer.hear(chunk);
    }
    return {
      write(chunk) {
        last = last.then(() => send(chunk));
      },
      end: () => last.then(() => viewer.end()),
    };
  };
  return { parts: { server: [server] }, open: async (viewers) => viewers.map(writerFor) };
}
