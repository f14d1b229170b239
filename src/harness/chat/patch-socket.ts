// A shortcut for a stream of small batches. Requests stay the way that always works: whatever goes wrong here ends the
// socket, and its unanswered batches go again as requests, which are safe to repeat and which report the real error.

import type { Socket } from "node:net";
import WebSocket from "ws";

/** A socket pays for its handshake after about this many requests. Each one that is lost doubles the number. */
const REQUESTS_BEFORE_OPENING = 16;
/** At three bytes a character, this fits the frame that a hub takes by default. */
const FRAME_LENGTH = 64 * 1024;

export interface PatchSocketSetup {
  /** Where to connect, if the server has announced it. */
  url(): string | undefined;
  headers: Record<string, string>;
  timeoutMs: number;
  /** Sends a batch as a request. */
  post(body: string): Promise<unknown>;
}

export class PatchSocket {
  #socket: WebSocket | undefined;
  /** Ends a socket that is silent, and keeps the process alive only while an answer is due. */
  #deadline: NodeJS.Timeout | undefined;
  readonly #unanswered: { body: string; resolve(answer: unknown): void }[] = [];
  #requests = 0;
  #opensAt = REQUESTS_BEFORE_OPENING;

  constructor(private readonly setup: PatchSocketSetup) {}

  /** The answer to a batch, whichever way it went. */
  send(body: string): Promise<unknown> {
    const socket = this.#socket;
    if (socket?.readyState !== WebSocket.OPEN || body.length > FRAME_LENGTH) {
      if (!socket && ++this.#requests >= this.#opensAt) this.#open();
      return this.setup.post(body);
    }
    return new Promise((resolve) => {
      if (this.#unanswered.push({ body, resolve }) === 1) this.#deadline?.refresh().ref();
      socket.send(body);
    });
  }

  close(): void {
    this.#socket?.terminate();
  }

  #open(): void {
    const url = this.setup.url();
    if (url === undefined) return;
    const socket = new WebSocket(url, {
      headers: this.setup.headers,
      perMessageDeflate: false,
      finishRequest: (request) => request.once("socket", (stream: Socket) => stream.unref()).end(),
    });
    this.#socket = socket;
    this.#deadline = setTimeout(() => this.close(), this.setup.timeoutMs).unref();
    socket.on("message", (frame: Buffer) => this.#receive(frame));
    // A close follows every error.
    socket.on("error", () => {}).once("close", () => this.#fallBack());
  }

  #receive(frame: Buffer): void {
    try {
      const answer: unknown = JSON.parse(frame.toString());
      this.#unanswered.shift()?.resolve(answer);
      if (this.#unanswered.length === 0) this.#deadline?.unref();
      else this.#deadline?.refresh();
    } catch {
      // Later answers would be taken for this one.
      this.#socket?.removeAllListeners("message").terminate();
    }
  }

  #fallBack(): void {
    clearTimeout(this.#deadline);
    this.#socket = undefined;
    this.#requests = 0;
    this.#opensAt *= 2;
    for (const { body, resolve } of this.#unanswered.splice(0)) resolve(this.setup.post(body));
  }
}
