// What `#web-socket` is in Node.

import WebSocket from "ws";
import { agentFor } from "./proxy.js";

/** A `ws` socket that goes through the environment's proxy. */
export default class ProxiedWebSocket extends WebSocket {
  constructor(url: string, options?: WebSocket.ClientOptions) {
    super(url, { ...options, agent: agentFor(new URL(url)) });
  }
}
