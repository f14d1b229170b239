// How the interop test and the benchmark set up Centrifugo. It is JavaScript so that plain Node can import it.

import { createHmac } from "node:crypto";

const SECRET = "a-token-secret-that-only-tests-use";
const API_KEY = "an-api-key-that-only-tests-use";

/** The environment of a server on a loopback port, and how to reach it. */
export const centrifugoSettings = (port) => ({
  env: {
    CENTRIFUGO_HTTP_SERVER_ADDRESS: "127.0.0.1",
    CENTRIFUGO_HTTP_SERVER_PORT: String(port),
    CENTRIFUGO_USAGE_STATS_DISABLED: "true",
    CENTRIFUGO_CLIENT_TOKEN_HMAC_SECRET_KEY: SECRET,
    CENTRIFUGO_HTTP_API_KEY: API_KEY,
    CENTRIFUGO_CHANNEL_NAMESPACES: '[{"name":"personal"}]',
  },
  url: `ws://127.0.0.1:${port}/connection/websocket`,
  batchUrl: `http://127.0.0.1:${port}/api/batch`,
  headers: { "x-api-key": API_KEY, "content-type": "application/json" },
});

/** A connection token that subscribes its holder to `channels`, and expires in `seconds`. */
export function centrifugoToken({ sub, channels, seconds, secret = SECRET }) {
  const claims = { sub, channels, exp: Math.ceil(Date.now() / 1000) + seconds };
  const parts = [{ alg: "HS256", typ: "JWT" }, claims].map((part) =>
    Buffer.from(JSON.stringify(part)).toString("base64url"),
  );
  return [...parts, createHmac("sha256", secret).update(parts.join(".")).digest("base64url")].join(".");
}
