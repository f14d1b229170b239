import WebSocket from "ws";

/** How often a socket pings its hub. One that has heard nothing for a whole interval after a ping is dead. */
const PING_INTERVAL_MS = 15_000;

/** A real socket to a hub. It follows no redirect, and closes by itself when the network has silently gone. */
export function openWebSocket(url: string, headers?: Record<string, string>): WebSocket {
  const socket = new WebSocket(url, { headers, perMessageDeflate: false });
  socket.once("upgrade", ({ socket: stream }) => {
    let bytesAtLastPing = -1;
    const timer = setInterval(() => {
      if (stream.bytesRead === bytesAtLastPing) return socket.terminate();
      bytesAtLastPing = stream.bytesRead;
      socket.ping();
    }, PING_INTERVAL_MS).unref();
    socket.once("close", () => clearInterval(timer));
  });
  return socket;
}
