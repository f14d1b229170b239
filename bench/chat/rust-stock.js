// Durable Streams' Rust server, with its stock client: the batching producer, and live readers over SSE.

import { DurableStream, IdempotentProducer, stream } from "@durable-streams/client";
import { mapConcurrently } from "../rig/waiting.js";
import { startRustServer } from "./rust-server.js";

/** Waiting makes fewer requests, which is what limits it; a burst fills batches without it. */
const PACED_LINGER_MS = 50;

async function read(response, viewer) {
  for await (const text of response.textStream()) viewer.hear(text);
  viewer.end();
}

export async function start({ burst, ...options }) {
  const server = await startRustServer(options);
  let replies = 0;
  const onError = (error) => process.emit("uncaughtException", error);

  const open = (viewers) =>
    mapConcurrently(viewers, async (viewer) => {
      const url = `${server.url}/reply/${replies++}`;
      const handle = await DurableStream.create({ url, contentType: "text/plain" });
      const producer = new IdempotentProducer(handle, "agent", {
        onError,
        ...(!burst && { lingerMs: PACED_LINGER_MS }),
      });
      read(await stream({ url, live: "sse" }), viewer);
      return { write: (chunk) => producer.append(chunk), end: () => producer.close() };
    });
  return { parts: { server: [server] }, open };
}
