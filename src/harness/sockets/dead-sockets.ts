// When the requests to a hub turn out to have lost their connections, the sockets to it have to show that they live.

import type { Socket } from "node:net";
import type WebSocket from "ws";
import { GRACE_MS } from "../../net/silence-watch.js";

const streams = new Map<WebSocket, Socket>();

export function trackSocket(socket: WebSocket, stream: Socket): void {
  streams.set(socket, stream);
  socket.once("close", () => streams.delete(socket));
}

/** Pings this process's sockets to a host, and destroys those that stay silent. */
export function dropDeadSockets(host: string): void {
  for (const [socket, stream] of streams) {
    if (new URL(socket.url).host !== host) continue;
    const { bytesRead } = stream;
    socket.ping();
    setTimeout(() => stream.bytesRead === bytesRead && socket.terminate(), GRACE_MS).unref();
  }
}
