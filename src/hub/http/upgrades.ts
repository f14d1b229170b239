// The way of every WebSocket: host and origin, route, credential, upgrade.

import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { WebSocket, WebSocketServer } from "ws";
import { Refusal } from "../../protocol/errors.js";
import { MESSAGE_TOO_BIG } from "../../protocol/socket-close.js";
import type { SocketGuard } from "../access/socket-guard.js";
import type { Core } from "../core.js";
import { AnonymousSockets } from "./anonymous-sockets.js";
import { Connection } from "./connection.js";
import { asRefusal } from "./refusal.js";
import type { SocketRoute } from "./route.js";
import { noRoute, routerOf } from "./router.js";
import { addressOf, type Strangers } from "./strangers.js";

const GOING_AWAY = 1001;
/** How long a peer has to answer a close frame before its socket is destroyed. */
const CLOSE_TIMEOUT_MS = 2000;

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
  private readonly anonymous: AnonymousSockets;
  private closed = false;

  constructor(
    private readonly core: Core,
    private readonly guard: SocketGuard,
    routes: SocketRoute[],
    private readonly checkOrigin: (request: IncomingMessage) => string,
    private readonly strangers: Strangers,
  ) {
    this.anonymous = new AnonymousSockets(core.limits.anonymousSockets);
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
      if (!match) {
        await this.strangers.count(request);
        throw noRoute(request);
      }
      if (this.open.size >= limits.sockets) throw new Refusal("busy", "the hub has too many open sockets");
      const { route, server } = match.declaration;
      let begin: (connection: Connection) => void;
      try {
        const caller = await route.authenticate?.(match.incoming(origin));
        begin = (connection) => connection.attempt(() => route.open(connection, caller));
      } catch (error) {
        if (!route.forBrowsers) throw error;
        const refusal = await this.strangers.limit(request, asRefusal(error, log));
        begin = (connection) => connection.refuse(refusal);
      }
      if (this.closed) throw new Refusal("busy", "the hub is shutting down");
      server.handleUpgrade(request, stream, head, (socket) => {
        this.open.add(socket.once("close", () => this.open.delete(socket)));
        const connection = new Connection(this.core, this.guard, route, socket, stream);
        begin(connection);
        connection.beginProbation(this.anonymous, addressOf(request));
      });
    } catch (error) {
      const refusal = await this.strangers.limit(request, asRefusal(error, log));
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
}
