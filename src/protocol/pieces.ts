// A large canvas message as several small ones. Whoever reads them sees that the link is alive, and other canvases can
// use the socket in between. A piece is its type, the message's size, the piece's offset in it, and its bytes.

import * as decoding from "lib0/decoding";
import * as encoding from "lib0/encoding";
import { Refusal } from "./errors.js";

/** Well above the message types of y-websocket. */
const PIECE = 100;
const PIECE_BYTES = 16 * 1024;

/** The message itself if it is small, and otherwise its pieces. */
export function* piecesOf(message: Uint8Array): Generator<Uint8Array> {
  if (message.length <= PIECE_BYTES) return yield message;
  for (let offset = 0; offset < message.length; offset += PIECE_BYTES) {
    yield encoding.encode((encoder) => {
      for (const number of [PIECE, message.length, offset]) encoding.writeVarUint(encoder, number);
      encoding.writeUint8Array(encoder, message.subarray(offset, offset + PIECE_BYTES));
    });
  }
}

/** Puts one sender's pieces together again. */
export class PieceJoiner {
  #message: Uint8Array | undefined;
  #filled = 0;

  /** `onSize` hears the size of a message before memory is taken for it, and then 0 when it is whole. It may throw. */
  constructor(private readonly onSize?: (bytes: number) => void) {}

  /** Answers a whole message, if `frame` is one or ends one. Pieces whose start is missing are dropped. */
  take(frame: Uint8Array): Uint8Array | undefined {
    if (frame[0] !== PIECE) return frame;
    const decoder = decoding.createDecoder(frame.subarray(1));
    const [size, offset] = [decoding.readVarUint(decoder), decoding.readVarUint(decoder)];
    const bytes = decoding.readTailAsUint8Array(decoder);
    if (!(offset + bytes.length <= size)) throw new Refusal("invalid_request", "a piece is outside its message");
    if (offset === 0) {
      this.onSize?.(size);
      this.#message = new Uint8Array(size);
      this.#filled = 0;
    }
    const message = this.#message;
    if (message?.length !== size || offset !== this.#filled) return undefined;
    message.set(bytes, offset);
    this.#filled += bytes.length;
    if (this.#filled < size) return undefined;
    this.#message = undefined;
    this.onSize?.(0);
    return message;
  }
}
