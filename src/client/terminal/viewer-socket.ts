import { ABNORMAL_CLOSURE, type SocketClose } from "../../protocol/socket-close.js";
import {
  TERMINAL_ACK_BYTES,
  TERMINAL_KEYS_TIMEOUT_MS,
  TERMINAL_PING_MS,
  type TerminalNotice,
  type TerminalRequest,
  type TerminalStatus,
} from "../../protocol/terminal.js";
import { Socket } from "../web-socket.js";
import type { OpenTerminalOptions } from "./session.js";

/** A long paste goes in frames of this size, so that the hub's answers keep coming on a slow link. */
const KEYS_FRAME_BYTES = 8 * 1024;
const NORMAL_CLOSURE = 1000;

interface Listener extends Pick<OpenTerminalOptions, "onOutput"> {
  onOpen(): void;
  onStatus(status: TerminalStatus): void;
}

/** One socket to the bridge. It confirms output as its listener gets through it, and ends when the hub goes silent. */
export class ViewerSocket {
  /** Rejects with whatever the listener throws. */
  readonly ended: Promise<SocketClose>;
  readonly #socket: WebSocket;
  #keysDeadline: ReturnType<typeof setTimeout> | undefined;
  #giveUp = (): void => {};
  #nextIsScreen = false;
  #shown = 0;
  #acked = 0;

  constructor(
    url: string,
    private readonly listener: Listener,
    signal: AbortSignal,
  ) {
    const socket = new Socket(url);
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    let hasHeard = false;
    let watchdog: ReturnType<typeof setInterval>;
    let leave: () => void;
    this.ended = new Promise<SocketClose>((resolve, reject) => {
      leave = () => resolve({ code: NORMAL_CLOSURE, reason: "" });
      signal.addEventListener("abort", leave);
      this.#giveUp = () => resolve({ code: ABNORMAL_CLOSURE, reason: "the hub has gone silent" });
      watchdog = setInterval(() => {
        if (!hasHeard) this.#giveUp();
        hasHeard = false;
      }, 2 * TERMINAL_PING_MS);
      socket.onerror = () => {};
      socket.onclose = resolve;
      socket.onopen = () => {
        // From its first ack on, the hub goes by what this viewer has shown, not by what the network has taken.
        this.request({ type: "ack", bytes: 0 });
        listener.onOpen();
      };
      socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
        hasHeard = true;
        clearTimeout(this.#keysDeadline);
        this.#keysDeadline = undefined;
        if (!signal.aborted) this.#receive(data).catch(reject);
      };
    }).finally(() => {
      clearInterval(watchdog);
      clearTimeout(this.#keysDeadline);
      signal.removeEventListener("abort", leave);
      socket.onmessage = null;
      socket.close(NORMAL_CLOSURE);
    });
  }

  /** Whether nothing has come from the hub since keys were last sent. */
  get hasUnansweredKeys(): boolean {
    return this.#keysDeadline !== undefined;
  }

  request(request: TerminalRequest): void {
    if (this.#socket.readyState === Socket.OPEN) this.#socket.send(JSON.stringify(request));
  }

  /** Sends keys, if the socket is open. */
  type(keys: Uint8Array): boolean {
    if (this.#socket.readyState !== Socket.OPEN) return false;
    this.#keysDeadline ??= setTimeout(this.#giveUp, TERMINAL_KEYS_TIMEOUT_MS);
    for (let at = 0; at < keys.length; at += KEYS_FRAME_BYTES) this.#socket.send(keys.slice(at, at + KEYS_FRAME_BYTES));
    return true;
  }

  async #receive(data: string | ArrayBuffer): Promise<void> {
    if (typeof data === "string") return this.#hear(JSON.parse(data));
    const isScreen = this.#nextIsScreen;
    this.#nextIsScreen = false;
    const { byteLength } = data;
    await this.listener.onOutput(new Uint8Array(data), { isScreen });
    this.#shown += byteLength;
    if (this.#shown - this.#acked < TERMINAL_ACK_BYTES) return;
    this.#acked = this.#shown;
    this.request({ type: "ack", bytes: this.#shown });
  }

  #hear(notice: TerminalNotice): void {
    if (notice.type === "screen") this.#nextIsScreen = true;
    if (notice.type !== "status") return;
    const { type: _, ...status } = notice;
    this.listener.onStatus(status);
  }
}
