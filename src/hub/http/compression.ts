import type { ServerResponse } from "node:http";
import { pipeline, type Writable } from "node:stream";
import { createGzip } from "node:zlib";

/** Less than this takes about one packet's time even on a slow link. */
export const COMPRESSED_FROM_BYTES = 4096;

/** Higher levels take several times as long, and save a few per cent. */
const LEVEL = 3;

/** Where to write an answer's body: through gzip, which runs off the event loop, if the caller takes it. */
export function compressing(response: ServerResponse): Writable {
  response.appendHeader("vary", "accept-encoding");
  if (!/\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))/i.test(`${response.req.headers["accept-encoding"]}`)) return response;
  response.setHeader("content-encoding", "gzip").removeHeader("content-length");
  const gzip = createGzip({ level: LEVEL });
  // It fails only when the caller has gone.
  pipeline(gzip, response, () => {});
  return gzip;
}
