import type { ServerResponse } from "node:http";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { create as contentDisposition } from "content-disposition";

/** Starts an answer that a browser saves, and never runs. */
export function beginDownload(response: ServerResponse, fileName: string, contentType: string): void {
  response.writeHead(200, {
    "content-type": contentType,
    "content-disposition": contentDisposition(fileName, { fallback: false }),
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
  });
}

/** Writes an answer's body as fast as its caller takes it. */
export async function sendChunks(chunks: AsyncIterable<string | Uint8Array>, body: Writable): Promise<void> {
  await pipeline(chunks, body).catch((error) => {
    // A caller that leaves early is no failure of the hub.
    if (error.code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
  });
}
