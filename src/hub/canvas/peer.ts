import type { Refusal } from "../../protocol/errors.js";

/** A viewer or an agent on one canvas, whatever its socket. */
export interface Peer {
  /** For an agent: the epoch of its lease. */
  readonly epoch?: number;
  /** For a viewer: who it is. */
  readonly userId?: string;
  /** Whether it knows the messages that Waggle adds to those of y-websocket: pieces and parts. */
  readonly takesPieces: boolean;
  /** Sends messages after those before them. A document that the peer has asked for comes with `onSent`. */
  send(messages: Uint8Array[], onSent?: () => void): void;
  /** Sends a message ahead of those that wait. */
  sendNow(message: Uint8Array): void;
  /** Tells it why it is off the canvas. */
  refuse(refusal: Refusal): void;
  /** Reads no more from it until `done` resolves. */
  holdUntil(done: Promise<void>): void;
}
