import WebSocket from "ws";
import { keepAlive } from "../../protocol/keep-alive.js";

/** How long a hub has to answer a close frame, so that a dead one does not keep this process alive. */
const CLOSE_TIMEOUT_MS = 2000;

/** A real socket to a hub. It follows no redirect, and closes by itself when the network has silently gone. */
export function openWebSocket(url: string, headers?: Record<string, string>): WebSocket {
  const options = { headers, perMessageDeflate: false, closeTimeout: CLOSE_TIMEOUT_MS };
  const socket = new WebSocket(url, options);
  socket.once("upgrade", (response) => keepAlive(socket, response.socket));
  return socket;
}
