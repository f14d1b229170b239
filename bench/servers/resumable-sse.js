// The route that an app puts in front of resumable-stream: it passes a stream on as server-sent events.

import { createServer } from "node:http";
import { resumableContext } from "../chat/resumable-context.js";

const [port, , redisPort] = process.argv.slice(2);
const context = await resumableContext(redisPort);

createServer(async ({ url }, response) => {
  const reader = (await context.resumeExistingStream(url.slice(1))).getReader();
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  for (let step = await reader.read(); !step.done; step = await reader.read())
    response.write(`data: ${step.value}\n\n`);
  response.end();
}).listen(port, "127.0.0.1");
