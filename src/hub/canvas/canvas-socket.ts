import { corkUntilNextTick } from "../../net/corking.js";
import { CANVAS_CLOSE, canvasCloseCode } from "../../protocol/canvas-sessions.js";
import type { Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import type { Connection } from "../http/connection.js";
import type { Peer } from "./peer.js";

/** What the declarations of the viewers' and the agents' sockets share. */
export const CANVAS_SOCKET = {
  maxBytes: "canvasFrameBytes",
  closeCode: canvasCloseCode,
  expiredCode: CANVAS_CLOSE.tokenExpired,
  // A ping may wait behind a large canvas.
  missedPings: 3,
} as const;

/** The socket of a viewer or an agent, with flow control in both directions. */
export class CanvasSocket implements Peer {
  private holds = 0;
  /** Backlog that does not make a peer slow: the canvases it is opening, or else one large update. */
  private allowance = 0;

  constructor(
    private readonly limits: Limits,
    private readonly connection: Connection,
  ) {}

  send(frame: Uint8Array | string, isAnswer = false): void {
    const { socket, stream, isOpen } = this.connection;
    const { viewerBacklogBytes, canvasBytes } = this.limits;
    if (!isOpen) return;
    const backlog = socket.bufferedAmount;
    if (backlog === 0) this.allowance = 0;
    if (backlog > viewerBacklogBytes + this.allowance) {
      this.connection.close(CANVAS_CLOSE.tooSlow, "this socket reads too slowly; connect again to catch up");
      return;
    }
    const wanted = isAnswer ? this.allowance + frame.length : Math.max(this.allowance, frame.length);
    this.allowance = Math.min(wanted, canvasBytes);
    corkUntilNextTick(stream);
    socket.send(frame);
  }

  holdUntil(done: Promise<void>): void {
    const { socket } = this.connection;
    if (this.holds++ === 0) socket.pause();
    void done.then(() => --this.holds === 0 && socket.resume());
  }

  refuse(refusal: Refusal): void {
    this.connection.refuse(refusal);
  }
}
