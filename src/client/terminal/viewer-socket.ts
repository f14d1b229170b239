import type { SocketClose } from "../../protocol/socket-close.js";
import {
  TERMINAL_ACK_BYTES,
  TERMINAL_KEYS_TIMEOUT_MS,
  TERMINAL_PING_MS,
  type TerminalNotice,
  type TerminalRequest,
  type TerminalStatus,
} from "../../protocol/terminal.js";
import { HubSocket } from "../hub-socket.js";
import type { OpenTerminalOptions } from "./session.js";

/** A long paste goes in frames of this size, so that the hub's answers keep coming on a slow link. */
const KEYS_FRAME_BYTES = 8 * 1024;
/** The hub has missed two pings. */
const SILENCE_MS = 2.8 * TERMINAL_PING_MS;

interface Listener extends Pick<OpenTerminalOptions, "onOutput"> {
  onOpen(): void;
  onStatus(status: TerminalStatus): void;
}

/** One socket to the bridge. It confirms output as its listener gets through it, and ends when the hub goes silent. */
export class ViewerSocket {
  /** Rejects with whatever the listener throws. */
  readonly ended: Promise<SocketClose>;
  /** Whether nothing has come from the hub since keys were last sent. */
  hasUnansweredKeys = false;
  readonly #socket: HubSocket;
  /** A screen that is arriving. The listener gets it whole. */
  #screen: { bytes: Uint8Array; filled: number } | undefined;
  #shown = 0;
  #acked = 0;

  constructor(
    url: string,
    private readonly listener: Listener,
    signal: AbortSignal,
  ) {
    let fail: (error: unknown) => void;
    this.#socket = new HubSocket(url, {
      signal,
      silenceMs: SILENCE_MS,
      onOpen: () => {
        // From its first ack on, the hub goes by what this viewer has shown, not by what the network has taken.
        this.request({ type: "ack", bytes: 0 });
        listener.onOpen();
      },
      onMessage: (data) => {
        if (this.hasUnansweredKeys) this.#socket.watchdog.setLimit(SILENCE_MS);
        this.hasUnansweredKeys = false;
        this.#receive(data).catch(fail);
      },
    });
    this.ended = new Promise((resolve, reject) => {
      fail = reject;
      void this.#socket.ended.then(resolve);
    });
  }

  request(request: TerminalRequest): void {
    this.#socket.send(JSON.stringify(request));
  }

  /** Sends keys, if the socket is open. */
  type(keys: Uint8Array): boolean {
    if (!this.#socket.isOpen) return false;
    if (!this.hasUnansweredKeys) this.#socket.watchdog.setLimit(TERMINAL_KEYS_TIMEOUT_MS);
    this.hasUnansweredKeys = true;
    for (let at = 0; at < keys.length; at += KEYS_FRAME_BYTES) this.#socket.send(keys.slice(at, at + KEYS_FRAME_BYTES));
    return true;
  }

  async #receive(data: string | ArrayBuffer): Promise<void> {
    if (typeof data === "string") return this.#hear(JSON.parse(data));
    const { byteLength } = data;
    const screen = this.#screen;
    if (screen) {
      screen.bytes.set(new Uint8Array(data), screen.filled);
      screen.filled += byteLength;
    }
    if (!screen || screen.filled === screen.bytes.length) {
      this.#screen = undefined;
      await this.listener.onOutput(screen?.bytes ?? new Uint8Array(data), { isScreen: screen !== undefined });
    }
    this.#shown += byteLength;
    if (this.#shown - this.#acked < TERMINAL_ACK_BYTES) return;
    this.#acked = this.#shown;
    this.request({ type: "ack", bytes: this.#shown });
  }

  #hear(notice: TerminalNotice): void {
    if (notice.type === "screen") this.#screen = { bytes: new Uint8Array(notice.bytes), filled: 0 };
    if (notice.type !== "status") return;
    const { type: _, ...status } = notice;
    this.listener.onStatus(status);
  }
}
