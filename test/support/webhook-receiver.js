// An operator's server that takes webhooks, for tests and for the benchmark.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

/** `tries` has each request that the library has verified. Set `answer` to fail, or to say nothing. */
export async function webhookReceiver() {
  const webhookSecret = `whsec_${randomBytes(32).toString("base64")}`;
  const server = createServer(async (request, response) => {
    // A hub that stops cuts its requests off.
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const event = new Webhook(webhookSecret).verify(body, request.headers);
    receiver.tries.push({ id: request.headers["webhook-id"], path: request.url, event });
    receiver.answer(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const receiver = {
    options: { webhookUrl: `http://127.0.0.1:${server.address().port}/hooks?key=private-path`, webhookSecret },
    tries: [],
    answer: (response) => response.writeHead(204).end(),
    /** Each event once, as a receiver that drops repeats has them. */
    events: () => [...new Map(receiver.tries.map(({ id, event }) => [id, event])).values()],
    close: () => server.close().closeAllConnections(),
  };
  return receiver;
}
