import RuntimeWebSocket from "#web-socket";
import { Watchdog } from "../net/watchdog.js";
import { ABNORMAL_CLOSURE, type SocketClose } from "../protocol/socket-close.js";

/** The WebSocket constructor of this runtime. Use only what browsers and `ws` both have. */
const Socket: typeof WebSocket = RuntimeWebSocket;

const NORMAL_CLOSURE = 1000;
const CLOSING_MS = 1000;

/** On a dead connection, `ws` would keep the process alive for 30 s while it waits for the answer to its close. */
function close(socket: WebSocket & { terminate?(): void }): void {
  socket.close(NORMAL_CLOSURE);
  const timer = setTimeout(() => socket.bufferedAmount === 0 && socket.terminate?.(), CLOSING_MS);
  Object(timer).unref?.();
}

interface HubSocketOptions {
  /** Closes the socket. */
  signal: AbortSignal;
  /** For how long the hub may say nothing. */
  silenceMs: number;
  onOpen(): void;
  onMessage(data: string | ArrayBuffer): void;
}

/** One socket of an app, from its opening to its end. It also ends when the hub has gone silent. */
export class HubSocket {
  readonly ended: Promise<SocketClose>;
  readonly watchdog: Watchdog;
  readonly #socket: WebSocket;
  #end: (close: SocketClose) => void = () => {};

  constructor(url: string, { signal, silenceMs, onOpen, onMessage }: HubSocketOptions) {
    signal.throwIfAborted();
    const socket = new Socket(url);
    this.#socket = socket;
    this.watchdog = new Watchdog(silenceMs, () => this.giveUp("the hub has gone silent"));
    const leave = (): void => this.#end({ code: NORMAL_CLOSURE, reason: "" });
    this.ended = new Promise((resolve) => {
      this.#end = ({ code, reason }) => {
        this.watchdog.stop();
        signal.removeEventListener("abort", leave);
        socket.onopen = socket.onmessage = socket.onclose = null;
        close(socket);
        resolve({ code, reason });
      };
    });
    signal.addEventListener("abort", leave);
    socket.binaryType = "arraybuffer";
    socket.onopen = onOpen;
    socket.onmessage = ({ data }) => {
      this.watchdog.heard();
      onMessage(data);
    };
    // A close follows every error. In Node, an error that nobody hears would end the process.
    socket.onerror = () => {};
    socket.onclose = this.#end;
  }

  get isOpen(): boolean {
    return this.#socket.readyState === Socket.OPEN;
  }

  /** Does nothing unless the socket is open. */
  send(data: string | Uint8Array): void {
    if (this.isOpen) this.#socket.send(data as string | Uint8Array<ArrayBuffer>);
  }

  /** Ends the socket as if its network had. */
  giveUp(reason: string): void {
    this.#end({ code: ABNORMAL_CLOSURE, reason });
  }
}
