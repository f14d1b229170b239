import type { IncomingMessage } from "node:http";
import type WebSocket from "ws";
import { corkUntilNextTick } from "../../net/corking.js";
import { keepAlive } from "../../net/keep-alive.js";
import ProxiedWebSocket from "../../net/node/web-socket.js";
import { refusal } from "../../net/request-error.js";
import { HarnessProtocolError } from "../http/errors.js";
import { trackSocket } from "./dead-sockets.js";

/** How long a hub has to answer a close frame, so that a dead one does not keep this process alive. */
const CLOSE_TIMEOUT_MS = 2000;
const MAX_REFUSAL_LENGTH = 64 * 1024;

/** A real socket to a hub. It follows no redirect, and closes by itself when the network has silently gone. */
export function openWebSocket(url: string, headers?: Record<string, string>): WebSocket {
  const options = { headers, perMessageDeflate: false, closeTimeout: CLOSE_TIMEOUT_MS };
  const socket = new ProxiedWebSocket(url, options);
  // Not before it is open: a listener on the stream would take the first frames from ws.
  socket.once("upgrade", (response) => {
    socket.once("open", () => {
      keepAlive(socket, response.socket);
      trackSocket(socket, response.socket);
    });
  });
  // Left to itself, ws would report the status alone, and not the hub's reason.
  socket.once("unexpected-response", async (_, response) => {
    const failure = refusal("the WebSocket upgrade", response.statusCode ?? 0, await jsonOf(response));
    socket.emit("error", new HarnessProtocolError(...failure));
    socket.terminate();
  });
  return socket;
}

/** Like `openWebSocket`, for a sender of many small frames: those of one tick leave together. */
export function openGatheringSocket(url: string, headers?: Record<string, string>): WebSocket {
  const socket = openWebSocket(url, headers);
  return socket.once("upgrade", ({ socket: stream }) => {
    const send = socket.send.bind(socket);
    socket.send = (data: string | Uint8Array): void => {
      corkUntilNextTick(stream);
      send(data);
    };
  });
}

async function jsonOf(response: IncomingMessage): Promise<unknown> {
  try {
    let text = "";
    for await (const piece of response.setEncoding("utf8")) {
      text += piece;
      if (text.length > MAX_REFUSAL_LENGTH) return undefined;
    }
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
