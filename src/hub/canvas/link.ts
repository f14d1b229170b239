// A relay socket, of a viewer or an agent: its credential's life, its close codes, and flow control in both directions.

import { corkForThisTurn } from "../../net/corking.js";
import { keepAlive } from "../../net/keep-alive.js";
import { CANVAS_CLOSE, canvasCloseCode } from "../../protocol/canvas-sessions.js";
import type { Access } from "../access/access.js";
import type { Dependencies } from "../access/socket-guard.js";
import type { Core } from "../core.js";
import { asRefusal } from "../http/requests.js";
import type { Connection } from "../http/route.js";
import { closeSocket } from "../http/upgrades.js";

export interface LinkListener {
  /** Whatever it throws closes the socket. */
  onFrame(data: Buffer, isBinary: boolean): void;
  /** Called once, when either side starts to close. */
  onEnd(): void;
}

export class Link {
  private listener: LinkListener | undefined;
  private release: (() => void) | undefined;
  private holds = 0;
  /** Backlog that does not make a peer slow: the canvases it is opening, or else one large update. */
  private allowance = 0;

  constructor(
    private readonly core: Core,
    private readonly connection: Connection,
  ) {}

  /** Admits the socket for as long as `dependencies` hold. What `begin` throws closes it. */
  open(access: Access, dependencies: Dependencies, begin: () => LinkListener): void {
    const { socket } = this.connection;
    socket.once("close", () => this.end());
    socket.on("message", (data, isBinary) => {
      try {
        this.listener?.onFrame(data as Buffer, isBinary);
      } catch (error) {
        this.refuse(error);
      }
    });
    try {
      this.release = access.guard.watch(dependencies, ({ expired, refusal }) =>
        expired ? this.close(CANVAS_CLOSE.tokenExpired, refusal.message) : this.refuse(refusal),
      );
      this.listener = begin();
      this.connection.admit();
      // A ping may wait behind a large canvas, so its answer gets more time.
      keepAlive(socket, this.connection.stream, 3);
    } catch (error) {
      this.refuse(error);
    }
  }

  send(frame: Uint8Array | string, isAnswer = false): void {
    const { socket, stream } = this.connection;
    const { viewerBacklogBytes, canvasBytes } = this.core.limits;
    if (!this.listener) return;
    const backlog = socket.bufferedAmount;
    if (backlog === 0) this.allowance = 0;
    if (backlog > viewerBacklogBytes + this.allowance) {
      this.close(CANVAS_CLOSE.tooSlow, "this socket reads too slowly; connect again to catch up");
      return;
    }
    const wanted = isAnswer ? this.allowance + frame.length : Math.max(this.allowance, frame.length);
    this.allowance = Math.min(wanted, canvasBytes);
    corkForThisTurn(stream);
    socket.send(frame);
  }

  holdUntil(done: Promise<void>): void {
    const { socket } = this.connection;
    if (this.holds++ === 0) socket.pause();
    void done.then(() => --this.holds === 0 && socket.resume());
  }

  refuse(error: unknown): void {
    const refusal = asRefusal(error, this.core.log);
    this.close(canvasCloseCode(refusal), refusal.message);
  }

  private close(code: number, reason: string): void {
    this.core.log.debug({ code }, "closed a canvas socket");
    closeSocket(this.connection.socket, code, reason);
    this.end();
  }

  private end(): void {
    const { listener, release } = this;
    this.listener = this.release = undefined;
    release?.();
    listener?.onEnd();
  }
}
