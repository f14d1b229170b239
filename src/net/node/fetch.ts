// Node's own `fetch` takes no proxy.

import { Readable } from "node:stream";
import { bodyOf, sharedPool } from "./pool.js";
import { hasProxySetting } from "./proxy.js";

const WITHOUT_BODY = [204, 205, 304];

/** `fetch`, by way of the environment's proxy settings if there are any. With them it follows no redirect. */
export default async function proxiedFetch(input: string | URL, init: RequestInit): Promise<Response> {
  const url = new URL(input);
  if (!hasProxySetting(url)) return fetch(input, init);
  const request = new Request(url, init);
  const answer = await sharedPool(url).send(url.href, {
    method: request.method,
    headers: Object.fromEntries(request.headers),
    body: request.body ? new Uint8Array(await request.arrayBuffer()) : undefined,
    signal: init.signal ?? undefined,
  });
  const { statusCode: status = 0, headersDistinct } = answer;
  const headers = Object.entries(headersDistinct).map(([name, values = []]): [string, string] => [name, values.join()]);
  if (WITHOUT_BODY.includes(status)) {
    answer.resume();
    return new Response(null, { status, headers });
  }
  return new Response(Readable.toWeb(bodyOf(answer)) as ReadableStream, { status, headers });
}
