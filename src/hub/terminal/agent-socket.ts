import { StringDecoder } from "node:string_decoder";
import { isTransientStatus, type Refusal } from "../../protocol/errors.js";
import {
  TERMINAL_ACK_BYTES,
  TERMINAL_CLOSE,
  type TerminalControl,
  type TerminalSize,
} from "../../protocol/terminal.js";
import type { Core } from "../core.js";
import type { Connection } from "../http/connection.js";
import type { Lease } from "../records/leases.js";
import { boundedSize, parseFrame, resizeSchema } from "./frames.js";

/** What the declarations of the viewers' and the agents' sockets share. */
export const TERMINAL_SOCKET = {
  maxBytes: "terminalFrameBytes",
  expiredCode: TERMINAL_CLOSE.expired,
  closeCode({ status }: Refusal): number {
    if (isTransientStatus(status)) return TERMINAL_CLOSE.unavailable;
    return status === 400 ? TERMINAL_CLOSE.badFrame : TERMINAL_CLOSE.refused;
  },
} as const;

interface Listener {
  /** Always whole UTF-8 characters. */
  output(bytes: Buffer): void;
  resized(size: TerminalSize): void;
}

/** An authenticated agent's socket. It hides from the host whether the agent speaks control frames. */
export class AgentSocket {
  #listener: Listener | undefined;
  #read = 0;
  #acked = 0;
  /** A plain agent's binary frames are output too, and may end inside a character. */
  readonly #decoder = new StringDecoder();

  constructor(
    private readonly core: Core,
    private readonly connection: Connection,
    readonly lease: Lease,
    readonly speaksControl: boolean,
    readonly terminalId: string,
  ) {}

  listen(listener: Listener): void {
    this.#listener = listener;
    this.connection.onFrame((frame, isBinary) => this.#receive(frame, isBinary));
  }

  /** Sends keys, unless the agent has stopped reading. */
  type(text: string): boolean {
    if (this.connection.socket.bufferedAmount > this.core.limits.viewerBacklogBytes) return false;
    this.connection.socket.send(text);
    return true;
  }

  resize(size: TerminalSize): void {
    if (this.speaksControl) this.#control({ type: "resize", ...size });
    else this.#listener?.resized(size);
  }

  /** Stops reading. That also stops the acks, so an agent that counts them stops before the network's buffers fill. */
  hold(held: boolean): void {
    if (held) this.connection.socket.pause();
    else this.connection.socket.resume();
  }

  close(code: number, reason: string): void {
    this.connection.close(code, reason);
    this.connection.socket.resume();
  }

  #receive(frame: Buffer, isBinary: boolean): void {
    if (!isBinary) this.#output(frame);
    else if (!this.speaksControl) this.#output(Buffer.from(this.#decoder.write(frame)));
    else this.#listener?.resized(boundedSize(parseFrame(resizeSchema, frame), this.core.limits));
  }

  #output(bytes: Buffer): void {
    if (bytes.length > 0) this.#listener?.output(bytes);
    this.#read += bytes.length;
    if (!this.speaksControl || this.#read - this.#acked < TERMINAL_ACK_BYTES) return;
    this.#acked = this.#read;
    this.#control({ type: "ack", bytes: this.#read });
  }

  #control(control: TerminalControl): void {
    if (this.connection.socket.bufferedAmount > 2 * this.core.limits.viewerBacklogBytes)
      this.connection.socket.terminate();
    else this.connection.socket.send(JSON.stringify(control), { binary: true });
  }
}
