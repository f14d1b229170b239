import type { Refusal } from "../../protocol/errors.js";

/** A viewer or an agent on one canvas, whatever its socket. */
export interface Peer {
  /** For an agent: the epoch of its lease. */
  readonly epoch?: number;
  /** `isAnswer` marks a document that the peer has asked for. */
  send(message: Uint8Array, isAnswer?: boolean): void;
  /** Tells it why it is off the canvas. */
  refuse(refusal: Refusal): void;
  /** Reads no more from it until `done` resolves. */
  holdUntil(done: Promise<void>): void;
}
