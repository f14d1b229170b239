// A model on loopback that does what its prompt says. `script.mjs` lists the orders.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { APIS } from "./apis.mjs";
import { answerTo } from "./script.mjs";

/** `onRequest` hears each request's `body` and `authorization`. */
export async function mockModel(onRequest, port = 0) {
  const server = createServer(async (request, response) => {
    const api = APIS.find(({ path }) => path.test(request.url));
    if (!api || request.method !== "POST") return response.writeHead(404).end();
    const body = await json(request);
    onRequest?.({ body, authorization: request.headers.authorization });
    const question = api.read(body);
    // A request without tools is a side call, such as for a title.
    const answer = question.tools.length > 0 ? answerTo(question) : { text: "A title" };
    if (answer.error) {
      const { status, message } = answer.error;
      return response
        .writeHead(status, { "content-type": "application/json", "x-should-retry": "false" })
        .end(JSON.stringify({ type: "error", error: { type: "api_error", code: status, message } }));
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of api.events(answer, body)) {
      const name = event.type ? `event: ${event.type}\n` : "";
      response.write(`${name}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
    }
    if (!answer.hangs) response.end();
  }).listen(port, "127.0.0.1");
  await once(server, "listening");
  return { origin: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}
