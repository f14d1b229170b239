// Durable Streams' Rust server, with a client that does as little as it can, so that the server shows.

import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { Client } from "undici";
import { mapConcurrently } from "../rig/waiting.js";
import { oneInFlight } from "./one-in-flight.js";
import { startRustServer } from "./rust-server.js";

const TEXT = { "content-type": "text/plain" };
const DATA = "event: data\ndata:";

/** No chunk of the script has a line break, so the text of each event is one line. */
async function read(url, viewer) {
  const [response] = await once(get(`${url}?offset=-1&live=sse`, { agent: false }), "response");
  assert.equal(response.statusCode, 200);
  let rest = "";
  response.setEncoding("utf8").on("data", (text) => {
    const events = (rest + text).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      if (event.startsWith(DATA)) viewer.hear(event.slice(DATA.length));
      else if (event.includes('"streamClosed":true')) viewer.end();
    }
  });
}

export async function start(options) {
  const server = await startRustServer(options);
  let replies = 0;

  const open = (viewers) =>
    mapConcurrently(viewers, async (viewer) => {
      const [path, client] = [`/reply/${replies++}`, new Client(server.url)];
      async function call(method, headers, body) {
        const answer = await client.request({ method, path, headers, body });
        assert(answer.statusCode < 300, `${method} ${path} answered ${answer.statusCode}`);
        answer.body.resume();
      }
      await call("PUT", TEXT);
      await read(server.url + path, viewer);
      return oneInFlight(
        (text) => call("POST", TEXT, text),
        () => call("POST", { "stream-closed": "true" }),
      );
    });
  return { parts: { server: [server] }, open };
}
