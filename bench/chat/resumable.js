// resumable-stream on Redis. Viewers resume each stream in this process, or with `sse` through a Node server.

import { once } from "node:events";
import { get } from "node:http";
import { freePort, program, startScript, startServer } from "../rig/servers.js";
import { mapConcurrently } from "../rig/waiting.js";
import { resumableContext } from "./resumable-context.js";

async function read(stream, viewer) {
  const reader = stream.getReader();
  for (let step = await reader.read(); !step.done; step = await reader.read()) viewer.hear(step.value);
  viewer.end();
}

async function readEvents(url, viewer) {
  const [response] = await once(get(url, { agent: false }), "response");
  let rest = "";
  response.setEncoding("utf8").on("data", (text) => {
    const events = (rest + text).split("\n\n");
    rest = events.pop();
    for (const event of events) viewer.hear(event.slice("data: ".length));
  });
  response.on("end", () => viewer.end());
}

export async function start({ sse }) {
  const port = await freePort();
  const flags = ["--bind", "127.0.0.1", "--port", String(port), "--save", ""];
  const redis = await startServer(program("redis-server"), flags, { port });
  const server = sse && (await startScript("resumable-sse", String(port)));
  const [writing, viewing] = await Promise.all([resumableContext(port), sse || resumableContext(port)]);
  let replies = 0;

  const open = (viewers) =>
    mapConcurrently(viewers, async (viewer) => {
      const id = String(replies++);
      let source;
      const stream = new ReadableStream({
        start(controller) {
          source = controller;
        },
      });
      // The copy for the request that began the stream. It is left unread, which costs least.
      await writing.createNewResumableStream(id, () => stream);
      if (sse) await readEvents(`${server.url}/${id}`, viewer);
      else read(await viewing.resumeExistingStream(id), viewer);
      return { write: (chunk) => source.enqueue(chunk), end: async () => source.close() };
    });
  return { parts: { ...(sse && { server: [server] }), Redis: [redis] }, open };
}
