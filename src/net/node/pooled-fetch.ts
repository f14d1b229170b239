// What `#fetch` is in Node. Node's own `fetch` takes no proxy, is slow to load, and costs several times as much a request.

import { Readable } from "node:stream";
import type { Send } from "../answer.js";
import { bodyOf, readBody, sharedPool } from "./pool.js";

const send: Send = async (url, { method, headers, body, signal }, progress) => {
  const bytes = typeof body === "string" ? Buffer.from(body) : body && new Uint8Array(await body.arrayBuffer());
  const answer = await sharedPool(url).send(url.href, { method, headers, body: bytes, signal, onSent: progress?.sent });
  const content = () => readBody(answer, progress?.heard);
  return {
    status: answer.statusCode ?? 0,
    headers: { get: (name) => answer.headers[name.toLowerCase()]?.toString() ?? null },
    get body() {
      return Readable.toWeb(bodyOf(answer)) as Response["body"];
    },
    text: async () => (await content()).toString(),
    blob: async () => new Blob([await content()], { type: answer.headers["content-type"] }),
  };
};

export default send;
