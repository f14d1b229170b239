// The way of every WebSocket: host and origin, route, the route's own check, and limits until it has shown a credential.

import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { WebSocket, WebSocketServer } from "ws";
import { Refusal } from "../../protocol/errors.js";
import { MESSAGE_TOO_BIG } from "../../protocol/socket-close.js";
import type { Core } from "../core.js";
import { asRefusal } from "./requests.js";
import type { Connection, SocketRoute } from "./route.js";
import { noRoute, routerOf } from "./router.js";

const POLICY_VIOLATION = 1008;
const GOING_AWAY = 1001;
const MAX_REASON_BYTES = 123;
/** How long a peer has to answer a close frame before its socket is destroyed. */
const CLOSE_TIMEOUT_MS = 2000;

/** Closes a socket, with as much of the reason as a close frame holds. */
export function closeSocket(socket: WebSocket, code: number, reason: string): void {
  const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(MAX_REASON_BYTES));
  socket.close(code, reason.slice(0, read));
}

/** ws refuses a frame by itself, with a code alone. Its sockets of this class say why, too. */
function socketsThatExplain(maxBytes: number): typeof WebSocket {
  return class extends WebSocket {
    override close(code?: number, reason?: string | Buffer): void {
      const fault = code === MESSAGE_TOO_BIG ? `a frame may hold ${maxBytes} bytes` : "the frame is not valid";
      super.close(code, reason ?? (code === undefined ? undefined : fault));
    }
  };
}

export class Upgrades {
  private readonly find;
  private readonly open = new Set<WebSocket>();
  private anonymous = 0;
  private closed = false;

  constructor(
    private readonly core: Core,
    routes: SocketRoute[],
    private readonly checkOrigin: (request: IncomingMessage) => string,
  ) {
    const options = { noServer: true, clientTracking: false, closeTimeout: CLOSE_TIMEOUT_MS };
    this.find = routerOf(
      routes.map((route) => ({
        path: route.path,
        route,
        server: new WebSocketServer({
          ...options,
          maxPayload: core.limits[route.maxBytes],
          WebSocket: socketsThatExplain(core.limits[route.maxBytes]),
        }),
      })),
    );
  }

  get count(): number {
    return this.open.size;
  }

  async handle(request: IncomingMessage, stream: Duplex, head: Buffer): Promise<void> {
    const { limits, log } = this.core;
    stream.on("error", () => stream.destroy());
    try {
      const origin = this.checkOrigin(request);
      const match = this.find(request);
      if (!match) throw noRoute(request);
      if (this.open.size >= limits.sockets || this.anonymous >= limits.anonymousSockets) {
        throw new Refusal("busy", "the hub has too many open sockets");
      }
      const start = await match.declaration.route.accept(match.incoming(origin, () => {}));
      if (this.closed) throw new Refusal("busy", "the hub is shutting down");
      match.declaration.server.handleUpgrade(request, stream, head, (socket) => this.begin(socket, stream, start));
    } catch (error) {
      const refusal = asRefusal(error, log);
      log.info({ status: refusal.status, code: refusal.code }, "refused an upgrade");
      const body = JSON.stringify({ error: refusal });
      const headers = `content-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}\r\nconnection: close`;
      stream.end(`HTTP/1.1 ${refusal.status} ${STATUS_CODES[refusal.status]}\r\n${headers}\r\n\r\n${body}`, () =>
        stream.destroy(),
      );
    }
  }

  close(): void {
    this.closed = true;
    for (const socket of this.open) socket.close(GOING_AWAY, "the hub is shutting down");
  }

  private begin(socket: WebSocket, stream: Duplex, start: (connection: Connection) => void): void {
    this.open.add(socket);
    const admit = this.probation(socket, stream);
    // After an error, ws closes the socket by itself, with the code that fits.
    socket.on("error", () => {});
    socket.once("close", () => {
      this.open.delete(socket);
      admit();
    });
    try {
      start({ socket, stream, admit });
    } catch (error) {
      closeSocket(socket, POLICY_VIOLATION, asRefusal(error, this.core.log).message);
    }
  }

  /** Caps the bytes and the time of a socket without a credential. Gives the function that lifts the caps. */
  private probation(socket: WebSocket, stream: Duplex): () => void {
    const { commandBytes, authTimeoutMs } = this.core.limits;
    let received = 0;
    const count = (chunk: Buffer): void => {
      received += chunk.length;
      if (received <= 2 * commandBytes) return;
      socket.close(POLICY_VIOLATION, "too much data before a credential");
      socket.pause();
    };
    // Routes close a silent socket with their own code at `authTimeoutMs`; this is for any that do not.
    let timer: NodeJS.Timeout | undefined = setTimeout(() => socket.terminate(), authTimeoutMs + CLOSE_TIMEOUT_MS);
    stream.on("data", count);
    this.anonymous++;
    return () => {
      if (!timer) return;
      clearTimeout(timer);
      timer = undefined;
      stream.off("data", count);
      this.anonymous--;
    };
  }
}
