import type { ServerResponse } from "node:http";

/** Starts an answer that a browser saves, and never runs. */
export function beginDownload(response: ServerResponse, fileName: string, contentType: string): void {
  const encodedName = encodeURIComponent(fileName).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  response.writeHead(200, {
    "content-type": contentType,
    "content-disposition": `attachment; filename*=UTF-8''${encodedName}`,
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
  });
}
