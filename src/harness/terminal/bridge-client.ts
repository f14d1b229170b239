import type { SocketClose } from "../../protocol/socket-close.js";
import {
  TERMINAL_CONTROL_FEATURE,
  type TerminalAgentAuthFrame,
  type TerminalControl,
} from "../../protocol/terminal.js";
import type { AgentKeyPair } from "../identity/index.js";
import { Connection, type Frame } from "../sockets/connection.js";
import { openWebSocket } from "../sockets/web-socket.js";
import { createTerminalAgentAuth, type TerminalAuthLease, terminalAgentWebSocketUrl } from "./agent-auth.js";

const PEER = "the terminal bridge";

/** The part of a WebSocket that `TerminalBridgeClient` uses. If it is an `EventEmitter`, `close` is heard too. */
export interface TerminalSocket {
  send(data: string): void;
  close(): void;
  on(event: "message", listener: (data: string | Uint8Array) => void): void;
  on(event: "error", listener: (error: Error) => void): void;
  once(event: "open", listener: () => void): void;
}

/** What a `TerminalBridgeClient` needs. */
export interface TerminalBridgeClientOptions {
  /** The bridge's `ws` or `wss` URL. */
  bridgeUrl: string;
  keys: AgentKeyPair;
  lease: TerminalAuthLease;
  /** For a host: the conversation whose terminal this is. */
  conversationId?: string;
  /** The time in milliseconds. */
  now?: () => number;
  nonce?: () => string;
  /** How long `connect` waits for `auth_ok`. Default: 10,000. */
  authTimeoutMs?: number;
  /** Replaces the real WebSocket. */
  socketFactory?: (url: string) => TerminalSocket;
  /** Hears what the controller types. */
  onInput?: (data: string) => void;
  /** Hears that a connected socket has ended, unless `close` ended it. */
  onClose?: (close: SocketClose) => void;
  /** Giving this offers the bridge control frames. The socket must then be able to send bytes. */
  onControl?: (control: TerminalControl) => void;
}

/** An agent's socket to a terminal bridge. After the `agent_auth` handshake, text frames are terminal data. */
export class TerminalBridgeClient {
  readonly #connection = new Connection<TerminalSocket>(PEER);
  #speaksControl = false;

  constructor(readonly options: TerminalBridgeClientOptions) {}

  /** Whether the bridge has agreed to control frames. */
  get speaksControl(): boolean {
    return this.#speaksControl;
  }

  /** Opens the socket and authenticates. Answers the frame that it sent; rejects on any answer but `auth_ok`. */
  async connect(): Promise<TerminalAgentAuthFrame> {
    const { bridgeUrl, keys, lease, now = Date.now, nonce, socketFactory = openWebSocket, ...rest } = this.options;
    const url = terminalAgentWebSocketUrl(bridgeUrl);
    const auth = createTerminalAgentAuth({ lease, keys, timestamp: Math.floor(now() / 1000), nonce: nonce?.() });
    if (rest.onControl) auth.features = [TERMINAL_CONTROL_FEATURE];
    if (rest.conversationId) auth.conversationId = rest.conversationId;
    let onFrame: (frame: Frame) => void;
    await this.#connection.connect({
      timeoutMs: rest.authTimeoutMs,
      onClose: rest.onClose,
      onFrame: (frame) => onFrame(frame),
      open: (succeed, fail) => {
        onFrame = (frame) => {
          const answer = parse<{ type: string; features?: string[] }>(frame);
          if (answer?.type !== "auth_ok") {
            return fail(new Error(`${PEER} refused agent_auth: ${JSON.stringify(textOf(frame).slice(0, 200))}`));
          }
          const offered = Array.isArray(answer.features) && answer.features.includes(TERMINAL_CONTROL_FEATURE);
          this.#speaksControl = offered && rest.onControl !== undefined;
          onFrame = (frame) => this.#receive(frame);
          succeed();
        };
        return socketFactory(url);
      },
      greet(socket, fail) {
        socket.once("open", () => {
          try {
            socket.send(JSON.stringify(auth));
          } catch (error) {
            fail(error as Error);
          }
        });
      },
    });
    return auth;
  }

  /** Sends terminal output. Throws unless connected. */
  send(data: string): void {
    this.#connection.socket.send(data);
  }

  /** Sends a control frame. Throws unless connected to a bridge that has agreed to them. */
  sendControl(control: TerminalControl): void {
    const socket = this.#connection.socket as { send(data: Frame): void };
    if (!this.#speaksControl) throw new Error(`${PEER} has not agreed to control frames`);
    socket.send(Buffer.from(JSON.stringify(control)));
  }

  /** Closes the socket. */
  close(): void {
    this.#connection.close();
  }

  #receive(frame: Frame): void {
    if (typeof frame !== "string" && this.#speaksControl) {
      const control = parse<TerminalControl>(frame);
      if (control) this.options.onControl?.(control);
    } else this.options.onInput?.(textOf(frame));
  }
}

const textOf = (frame: Frame): string => (typeof frame === "string" ? frame : Buffer.from(frame).toString());

function parse<Value>(frame: Frame): Value | undefined {
  try {
    return JSON.parse(textOf(frame));
  } catch {
    return undefined;
  }
}
