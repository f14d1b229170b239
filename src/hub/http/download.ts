import type { ServerResponse } from "node:http";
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
