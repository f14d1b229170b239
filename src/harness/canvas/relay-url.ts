// Where an agent's relay socket goes, and what it shows there.

import { CANVAS_RELAY_PATH } from "../../protocol/canvas-frames.js";
import { type AgentKeyPair, signRequestHeaders } from "../identity/index.js";

/**
 * `{relay}/ws/agent`, keeping any path prefix. `http` and `https` become `ws` and `wss`, and no scheme means `wss`.
 * `agentId` and `token` go into the query.
 */
export function canvasRelayWebSocketUrl(relayUrl: string, options: { agentId?: string; token?: string } = {}): string {
  const given = relayUrl.trim();
  const address = given.includes("://") ? given.replace(/^http/i, "ws") : `wss://${given}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url?.protocol !== "ws:" && url?.protocol !== "wss:") {
    throw new TypeError("a canvas relay's URL needs a host, and http, https, ws or wss as its scheme");
  }
  const path = url.pathname.replace(/\/+$/, "");
  url.pathname = path.endsWith(CANVAS_RELAY_PATH) ? path : path + CANVAS_RELAY_PATH;
  url.hash = "";
  if (options.agentId) url.searchParams.set("agentId", options.agentId);
  if (options.token) url.searchParams.set("token", options.token);
  return url.href;
}

/** The signed `X-Agent-*` headers of the upgrade. They cover `GET /ws/agent`, whatever prefix the URL has. */
export function canvasRelayUpgradeHeaders(keys: AgentKeyPair): Record<string, string> {
  return signRequestHeaders(keys, { method: "GET", path: CANVAS_RELAY_PATH });
}
