import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { travelMs } from "../../net/travel-time.js";
import { messageOf } from "../../protocol/errors.js";
import type { SocketGuard } from "../access/socket-guard.js";
import type { Core } from "../core.js";
import { serveConsole } from "./console-files.js";
import { type OriginRules, originCheck } from "./origins.js";
import { type RequestHandling, requestListener } from "./requests.js";
import type { Feature } from "./route.js";
import { Strangers } from "./strangers.js";
import { refusingUnknown } from "./strict-routes.js";
import { Upgrades } from "./upgrades.js";

/** Longer than the idle timeout of the usual balancers, so that they never reuse a connection as it closes. */
const KEEP_ALIVE_MS = 75_000;
const HEADERS_MS = 60_000;

/** How long requests in flight get to finish at shutdown. */
const DRAIN_MS = 5000;
const DRAIN_POLL_MS = 10;

/** Ends a request whose body has stopped coming, or whose answer is not read. While it is the hub's turn, it stays. */
function endWhenStalled(request: IncomingMessage, response: ServerResponse, ms: number): void {
  const { socket } = request;
  response.setTimeout(ms, () => {
    if ((request.readableFlowing && !request.complete) || socket.writableLength > 0) socket.destroy();
    else socket.setTimeout(ms);
  });
}

/** The hub's one listening port, for requests and sockets. */
export class HubServer {
  private readonly server: Server;
  private readonly upgrades: Upgrades;
  private readonly connections = new Set<Socket>();

  constructor(
    core: Core,
    guard: SocketGuard,
    features: Feature[],
    rules: OriginRules,
    onAnswered: RequestHandling["onAnswered"],
  ) {
    const checkOrigin = originCheck(rules, core);
    const strangers = new Strangers(core);
    const routes = features.flatMap((feature) => feature.routes).map(refusingUnknown);
    this.upgrades = new Upgrades(
      core,
      guard,
      features.flatMap(({ sockets = [] }) => sockets),
      checkOrigin,
      strangers,
    );
    const listener = requestListener(core, { routes, checkOrigin, strangers, serveFile: serveConsole, onAnswered });
    const { patchRequestBytes, transferSilenceMs } = core.limits;
    // Node's own limit on a whole request, five minutes, would end a large upload on a slow link.
    const requestTimeout = HEADERS_MS + Math.ceil(travelMs(patchRequestBytes));
    const timeouts = { keepAliveTimeout: KEEP_ALIVE_MS, headersTimeout: HEADERS_MS, requestTimeout };
    this.server = createServer(timeouts, (request, response) => {
      endWhenStalled(request, response, transferSilenceMs);
      // At shutdown a busy connection must not bring request after request.
      if (!this.server.listening) response.setHeader("connection", "close");
      listener(request, response);
    });
    // Requests need connections too, and each event stream holds one.
    this.server.maxConnections = 3 * core.limits.sockets;
    this.server.on("connection", (socket) => {
      this.connections.add(socket.once("close", () => this.connections.delete(socket)));
    });
    this.server.on("upgrade", (request, stream, head) => this.upgrades.handle(request, stream, head));
  }

  get socketCount(): number {
    return this.upgrades.count;
  }

  /** Gives the URL at which this machine reaches the hub. */
  async listen(host: string, port: number): Promise<string> {
    try {
      await once(this.server.listen({ host, port, backlog: 4096 }), "listening");
    } catch (cause) {
      const isTaken = (cause as NodeJS.ErrnoException).code === "EADDRINUSE";
      const problem = isTaken ? "it is in use; stop what uses it, or choose another with --port" : messageOf(cause);
      throw new Error(`cannot listen on port ${port} of ${host}: ${problem}`, { cause });
    }
    const { address, port: bound } = this.server.address() as AddressInfo;
    const reached = address === "0.0.0.0" || address === "::" ? "127.0.0.1" : address;
    return `http://${reached.includes(":") ? `[${reached}]` : reached}:${bound}`;
  }

  /** Takes no more connections, lets `endFeatures` end the long ones, and waits for the rest. */
  async close(endFeatures: () => Promise<unknown>): Promise<void> {
    const closed = new Promise((resolve) => this.server.close(resolve));
    // Browsers and undici connect ahead of need, and Node does not count a connection that was never used as idle.
    for (const socket of this.connections) if (socket.bytesRead === 0) socket.destroy();
    const idle = setInterval(() => this.server.closeIdleConnections(), DRAIN_POLL_MS);
    const deadline = setTimeout(() => this.server.closeAllConnections(), DRAIN_MS);
    try {
      await endFeatures();
    } finally {
      this.upgrades.close();
      await closed;
      clearInterval(idle);
      clearTimeout(deadline);
    }
  }
}
