import {
  type CanvasJoinOptions,
  canvasRelayJoinFrame,
  canvasRelayLeaveFrame,
  encodeCanvasRelayBinary,
} from "../../protocol/canvas-frames.js";
import type { SocketClose } from "../../protocol/socket-close.js";
import type { AgentKeyPair } from "../identity/index.js";
import { Connection } from "../sockets/connection.js";
import { openGatheringSocket } from "../sockets/web-socket.js";
import { canvasRelayUpgradeHeaders, canvasRelayWebSocketUrl } from "./relay-url.js";

/** The part of a WebSocket that `CanvasRelayClient` uses. Implement it to bring your own socket. */
export interface CanvasRelaySocket {
  send(data: string | Uint8Array): void;
  close(): void;
  on(event: "open", listener: () => void): void;
  on(event: "message", listener: (data: Uint8Array | string) => void): void;
  on(event: "error", listener: (error: Error) => void): void;
}

/** Where a `CanvasRelayClient` connects, and as whom. */
export interface CanvasRelayClientOptions {
  /** The `relay_url` that comes with a canvas token. */
  relayUrl: string;
  keys: AgentKeyPair;
  agentId?: string;
  /** Ties the socket to the lease for which it was issued. */
  token?: string;
  /** Replaces the real WebSocket. */
  socketFactory?: (url: string, headers: Record<string, string>) => CanvasRelaySocket;
  /** How long `connect` may take. Default: 10000. */
  connectTimeoutMs?: number;
  /** Called when the relay or the network ends a connected socket. */
  onClose?: (close: SocketClose) => void;
}

/** The relay's socket and its frames. The Yjs bytes are the caller's; `connectCanvases` handles those too. */
export class CanvasRelayClient {
  readonly #connection = new Connection<CanvasRelaySocket>("the canvas relay");

  constructor(readonly options: CanvasRelayClientOptions) {}

  /** Opens the socket with a signed upgrade. `onMessage` gets a text frame as a string and a binary one as bytes. */
  connect(onMessage?: (data: Uint8Array | string) => void): Promise<void> {
    const { relayUrl, keys, agentId, token, socketFactory, connectTimeoutMs, onClose } = this.options;
    return this.#connection.connect({
      open(succeed) {
        const url = canvasRelayWebSocketUrl(relayUrl, { agentId, token });
        const socket: CanvasRelaySocket = (socketFactory ?? openGatheringSocket)(url, canvasRelayUpgradeHeaders(keys));
        socket.on("open", succeed);
        return socket;
      },
      onFrame: (frame) => onMessage?.(frame),
      onClose,
      timeoutMs: connectTimeoutMs,
    });
  }

  /** Joins a canvas. Throws unless connected. */
  join(canvasId: string, options?: CanvasJoinOptions): void {
    this.#connection.socket.send(canvasRelayJoinFrame(canvasId, options));
  }

  /** Leaves a canvas. Throws unless connected. */
  leave(canvasId: string): void {
    this.#connection.socket.send(canvasRelayLeaveFrame(canvasId));
  }

  /** Sends bytes to a canvas; a Waggle hub expects one y-protocols message. Throws unless connected. */
  sendBinary(canvasId: string, payload: Uint8Array): void {
    this.#connection.socket.send(encodeCanvasRelayBinary(canvasId, payload));
  }

  /** Closes the socket. */
  close(): void {
    this.#connection.close();
  }
}
