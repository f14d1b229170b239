// What the canvas and terminal clients share: one socket at a time, usable only once its handshake has succeeded.

import { EventEmitter } from "node:events";
import { ABNORMAL_CLOSURE, describeClose, type SocketClose } from "../../protocol/socket-close.js";

const DEFAULT_TIMEOUT_MS = 10_000;

/** A text frame is a string, and a binary frame is bytes. */
export type Frame = string | Uint8Array;

/** What both kinds of injectable socket have. */
interface InjectableSocket {
  close(): void;
  on(event: "message", listener: (data: Frame, isBinary?: boolean) => void): void;
  on(event: "error", listener: (error: Error) => void): void;
}

/** The steps of one `connect`. */
export interface Handshake<Socket> {
  /** Makes the socket and listens for its opening. Calls `succeed`, now or later, once it may be used. */
  open(succeed: () => void, fail: (error: Error) => void): Socket;
  /** Runs once the socket has its listeners, for a handshake that sends something and waits for the answer. */
  greet?(socket: Socket, fail: (error: Error) => void): void;
  /** Hears every frame, also those before `succeed`, until the socket ends. */
  onFrame(frame: Frame): void;
  /** Called once when a connected socket ends, unless `close` ended it. */
  onClose?: ((close: SocketClose) => void) | undefined;
  timeoutMs?: number | undefined;
}

/** Holds a client's socket. A `connect` that fails leaves no socket and no timer behind. */
export class Connection<Socket extends InjectableSocket> {
  #connected: Socket | undefined;
  #end: ((error: Error) => void) | undefined;

  /** `peer` names the other side in errors, such as "the canvas relay". */
  constructor(private readonly peer: string) {}

  get isConnected(): boolean {
    return this.#connected !== undefined;
  }

  /** The socket to send on. Throws unless `connect` has succeeded and the socket still lives. */
  get socket(): Socket {
    if (!this.#connected) throw new Error(`not connected to ${this.peer}; await connect() first`);
    return this.#connected;
  }

  /** Opens a socket in place of any earlier one. */
  connect({ open, greet, onFrame, onClose, timeoutMs = DEFAULT_TIMEOUT_MS }: Handshake<Socket>): Promise<void> {
    this.close();
    return new Promise((resolve, reject) => {
      let socket: Socket | undefined;
      let succeeded = false;
      let ended = false;
      const end = (error: Error, close?: SocketClose): void => {
        if (ended) return;
        ended = true;
        clearTimeout(timer);
        this.#connected = this.#end = undefined;
        socket?.close();
        reject(error);
        if (succeeded && close) onClose?.(close);
      };
      const fail = (error: Error): void => end(error, { code: ABNORMAL_CLOSURE, reason: error.message });
      const succeed = (): void => {
        if (ended) return;
        succeeded = true;
        clearTimeout(timer);
        this.#connected = socket;
        resolve();
      };
      const timer = setTimeout(() => fail(new Error(`${this.peer} timed out after ${timeoutMs} ms`)), timeoutMs);
      this.#end = end;
      try {
        socket = open(succeed, fail);
      } catch (error) {
        return end(error as Error);
      }
      socket.on("error", fail);
      // An injected socket may have opened or failed already, while `open` was still running.
      if (ended) return socket.close();
      if (succeeded) this.#connected = socket;
      // ws hands over a text frame as bytes, with `isBinary` false.
      socket.on("message", (data, isBinary) => {
        if (!ended) onFrame(isBinary === false ? data.toString() : data);
      });
      // An injected socket need not know the close event, but any emitter can be asked for it.
      if (socket instanceof EventEmitter) {
        socket.on("close", (code: number = ABNORMAL_CLOSURE, text: Buffer | string = "") => {
          const close = { code, reason: text.toString() };
          end(closedError(this.peer, close), close);
        });
      }
      greet?.(socket, fail);
    });
  }

  /** Closes the socket, and rejects a `connect` that is under way. */
  close(): void {
    this.#end?.(new Error(`closed before ${this.peer} had answered`));
  }
}

/** Says why a peer closed a socket. The error's `cause` is the `SocketClose`. */
export function closedError(peer: string, close: SocketClose): Error {
  return new Error(`${peer} closed the connection: ${describeClose(close)}`, { cause: close });
}
