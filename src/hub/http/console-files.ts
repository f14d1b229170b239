import type { IncomingMessage, ServerResponse } from "node:http";
import { fileURLToPath } from "node:url";
import sirv from "sirv";

const FOLDER = fileURLToPath(new URL("../../console", import.meta.url));

/** Scripts come from the hub alone, and nothing loads from another host. xterm.js needs inline styles. */
const policy = (origin: string): string =>
  [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' blob: data:",
    "font-src 'self'",
    "manifest-src 'self'",
    "worker-src 'self'",
    `connect-src 'self' ${origin.replace(/^http/, "ws")}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; ");

// `dev` looks at the disk for each request, so a hub starts without a built console, and follows a new build.
const serve = sirv(FOLDER, { dev: true, etag: true, single: true, ignores: ["^/api/"], gzip: true });

/** Answers with one of the console's files, or with its page for a path that names none. Says whether it did. */
export function serveConsole(request: IncomingMessage, response: ServerResponse, origin: string): boolean {
  if (request.method !== "GET" && request.method !== "HEAD") return false;
  response.setHeader("content-security-policy", policy(origin));
  response.setHeader("x-content-type-options", "nosniff").setHeader("referrer-policy", "no-referrer");
  // The build names each asset after its content.
  if (request.url?.startsWith("/assets/")) response.setHeader("cache-control", "max-age=31536000, immutable");
  let isServed = true;
  serve(request, response, () => {
    isServed = false;
  });
  return isServed;
}
