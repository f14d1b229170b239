import { corkUntilNextTick } from "../../net/corking.js";
import { PacedSender } from "../../net/paced-sender.js";
import { encodeCanvasRelayBinary } from "../../protocol/canvas-frames.js";
import { CANVAS_CLOSE, canvasCloseCode } from "../../protocol/canvas-sessions.js";
import type { Refusal } from "../../protocol/errors.js";
import { piecesOf } from "../../protocol/pieces.js";
import type { Core } from "../core.js";
import type { Connection } from "../http/connection.js";
import type { MemoryHold } from "../memory-budget.js";
import type { Peer } from "./peer.js";

/** What the declarations of the viewers' and the agents' sockets share. */
export const CANVAS_SOCKET = {
  maxBytes: "canvasFrameBytes",
  closeCode: canvasCloseCode,
  expiredCode: CANVAS_CLOSE.tokenExpired,
  // A ping may wait behind one large value.
  missedPings: 3,
} as const;

/** A backlog below this is not worth counting in the hub's memory. */
const UNCOUNTED_BYTES = 1024 * 1024;

/** The socket of a viewer or an agent, with flow control in both directions. */
export class CanvasSocket {
  private readonly sender: PacedSender<string | undefined>;
  private readonly memory: MemoryHold;
  private holds = 0;
  /** Backlog that does not make a peer slow: the canvases it is opening, or else one large update. */
  private allowance = 0;

  /** `owner` is the agent or the user whose share of memory the backlog takes. */
  constructor(
    private readonly core: Core,
    private readonly connection: Connection,
    owner: string,
  ) {
    this.sender = new PacedSender(connection.socket, (frame) => this.write(frame));
    this.memory = core.memory.hold(owner, "sending this canvas");
    connection.socket.on("pong", () => this.memory.set(Math.min(this.memory.bytes, this.backlog)));
    connection.onEnd(() => this.memory.set(0));
  }

  /** The ways to reach the peer of one canvas. On an agent's socket, each frame names that canvas. */
  channel(takesPieces: boolean, canvasId?: string): Omit<Peer, "refuse"> {
    const framed = (payload: Uint8Array): Uint8Array =>
      canvasId ? encodeCanvasRelayBinary(canvasId, payload) : payload;
    function* framesOf(messages: Uint8Array[]): Generator<Uint8Array> {
      for (const message of messages)
        for (const piece of takesPieces ? piecesOf(message) : [message]) yield framed(piece);
    }
    return {
      takesPieces,
      send: (messages, onSent) => {
        const bytes = messages.reduce((sum, { length }) => sum + length, 0);
        if (this.admits(bytes, onSent !== undefined)) this.sender.send(canvasId, framesOf(messages), bytes, onSent);
      },
      sendNow: (message) => this.sendNow(framed(message)),
      holdUntil: (done) => this.holdUntil(done),
    };
  }

  sendNow(frame: Uint8Array | string): void {
    if (this.admits(frame.length, false)) this.write(frame);
  }

  /** Forgets what waits to be sent for a canvas. */
  drop(canvasId: string): void {
    this.sender.drop(canvasId);
  }

  refuse(refusal: Refusal): void {
    this.connection.refuse(refusal);
  }

  private get backlog(): number {
    return this.connection.socket.bufferedAmount + this.sender.queuedBytes;
  }

  /** Closes the socket if it may not have so many more bytes waiting. */
  private admits(bytes: number, isAnswer: boolean): boolean {
    const { viewerBacklogBytes, canvasBytes } = this.core.limits;
    const { backlog, connection } = this;
    if (!connection.isOpen) return false;
    if (backlog === 0) this.allowance = 0;
    if (backlog > viewerBacklogBytes + this.allowance) {
      connection.close(CANVAS_CLOSE.tooSlow, "this socket reads too slowly; connect again to catch up");
    } else if (isAnswer && backlog + bytes > UNCOUNTED_BYTES) {
      // An answer is this peer's own copy, where all peers share the bytes of an update.
      connection.attempt(() => this.memory.resize(backlog + bytes));
    }
    const wanted = isAnswer ? Math.min(this.allowance, backlog) + bytes : bytes;
    this.allowance = Math.min(Math.max(this.allowance, wanted), 2 * canvasBytes);
    return connection.isOpen;
  }

  private write(frame: Uint8Array | string): void {
    corkUntilNextTick(this.connection.stream);
    this.connection.socket.send(frame);
  }

  private holdUntil(done: Promise<void>): void {
    const { socket } = this.connection;
    if (this.holds++ === 0) socket.pause();
    void done.then(() => --this.holds === 0 && socket.resume());
  }
}
