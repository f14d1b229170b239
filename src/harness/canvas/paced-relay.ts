import { PacedSender } from "../../net/paced-sender.js";
import { canvasRelayJoinFrame, canvasRelayLeaveFrame, encodeCanvasRelayBinary } from "../../protocol/canvas-frames.js";
import { piecesOf } from "../../protocol/pieces.js";
import type { Frame } from "../sockets/connection.js";
import { openGatheringSocket } from "../sockets/web-socket.js";
import { CanvasRelayClient, type CanvasRelayClientOptions } from "./relay-client.js";

function* framesOf(canvasId: string, message: Uint8Array): Generator<Uint8Array> {
  for (const piece of piecesOf(message)) yield encodeCanvasRelayBinary(canvasId, piece);
}

/** A relay socket on which canvases take turns, so that a large edit of one does not hold up the others. */
export class PacedRelay {
  readonly #client: CanvasRelayClient;
  #sender: PacedSender<string> | undefined;

  constructor(options: CanvasRelayClientOptions) {
    this.#client = new CanvasRelayClient({
      ...options,
      socketFactory: (url, headers) => {
        const socket = openGatheringSocket(url, headers);
        this.#sender = new PacedSender(socket, (frame) => socket.send(frame));
        return socket;
      },
    });
  }

  connect(onFrame: (frame: Frame) => void): Promise<void> {
    return this.#client.connect(onFrame);
  }

  join(canvasId: string): void {
    this.#sender?.send(canvasId, [canvasRelayJoinFrame(canvasId, { reportRefusal: true, pieces: true })], 0);
  }

  /** Leaves after what has been sent to the canvas. */
  leave(canvasId: string): void {
    this.#sender?.send(canvasId, [canvasRelayLeaveFrame(canvasId)], 0);
  }

  send(canvasId: string, message: Uint8Array): void {
    this.#sender?.send(canvasId, framesOf(canvasId, message), message.length);
  }

  /** Drops what waits to be sent to a canvas that the hub has refused. */
  forget(canvasId: string): void {
    this.#sender?.drop(canvasId);
  }

  close(): void {
    this.#sender?.flush();
    this.#client.close();
  }
}
