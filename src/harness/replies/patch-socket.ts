// A shortcut for a stream of small batches. Requests stay the way that always works: whatever goes wrong here ends the
// socket, and its unanswered batches go again as requests, which are safe to repeat and which report the real error.

import type { Socket } from "node:net";
import WebSocket from "ws";
import ProxiedWebSocket from "../../net/node/web-socket.js";
import { Watchdog } from "../../net/watchdog.js";
import { FEATURES, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Endpoint } from "../http/endpoint.js";
import { REQUEST_TIMEOUT_MS } from "../http/transports.js";
import { trackSocket } from "../sockets/dead-sockets.js";

/** A socket pays for its handshake after about this many requests. Each one that fails doubles the number. */
const REQUESTS_BEFORE_OPENING = 4;
/** At three bytes a character, this fits the frame that a hub takes by default. */
const FRAME_LENGTH = 64 * 1024;

/** The socket closes when it is dead or has been idle for `timeoutMs`, and keeps the process alive only while an answer is due. */
export class PatchSocket {
  #open: WebSocket | undefined;
  #stream: Socket | undefined;
  readonly #unanswered: { body: string; resolve(answer: unknown): void; wait: { end(): void } }[] = [];
  #requests = 0;
  #opensAt = REQUESTS_BEFORE_OPENING;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly headers: () => Record<string, string>,
    private readonly timeoutMs = REQUEST_TIMEOUT_MS,
  ) {}

  /** The answer to a batch, whichever way it went. */
  send(body: string): Promise<unknown> {
    const open = this.#open;
    if (open?.readyState !== WebSocket.OPEN || body.length > FRAME_LENGTH) {
      if (!open && ++this.#requests >= this.#opensAt) this.#connect();
      return this.post(body);
    }
    return new Promise((resolve) => {
      const expected = { name: "frame", timeoutMs: this.timeoutMs, bytes: body.length, isRepeatable: true };
      const wait = this.endpoint.watch.begin(expected, () => open.terminate());
      this.#unanswered.push({ body, resolve, wait });
      this.#stream?.ref();
      open.send(body);
    });
  }

  /** Sends a batch as a request, which holds up no other. */
  post(body: string): Promise<unknown> {
    const { timeoutMs } = this;
    return this.endpoint.json({
      method: "POST",
      path: RUNTIME_PATHS.patches,
      headers: this.headers(),
      body,
      timeoutMs,
      isRepeatable: true,
    });
  }

  #connect(): void {
    const url = this.endpoint.features.has(FEATURES.patchSocket) && this.endpoint.socketUrlOf(RUNTIME_PATHS.patches);
    if (!url) return;
    const socket = new ProxiedWebSocket(url, {
      headers: this.headers(),
      perMessageDeflate: false,
      finishRequest: (request) => request.once("socket", (stream: Socket) => (this.#stream = stream.unref())).end(),
    });
    let wasIdle = false;
    const watchdog: Watchdog = new Watchdog(this.timeoutMs, () => {
      if (this.#unanswered.length > 0) return watchdog.setLimit(this.timeoutMs);
      wasIdle = socket.readyState === WebSocket.OPEN;
      socket.terminate();
    });
    this.#open = socket;
    socket.once("upgrade", (response) => socket.once("open", () => trackSocket(socket, response.socket)));
    socket.on("message", (frame: Buffer) => {
      watchdog.heard();
      try {
        const answer: unknown = JSON.parse(frame.toString());
        const oldest = this.#unanswered.shift();
        oldest?.wait.end();
        oldest?.resolve(answer);
        if (this.#unanswered.length === 0) this.#stream?.unref();
      } catch {
        // Later answers would be taken for this one.
        socket.removeAllListeners("message").terminate();
      }
    });
    // A close follows every error.
    socket.on("error", () => {});
    socket.once("close", () => {
      watchdog.stop();
      this.#open = undefined;
      this.#requests = 0;
      this.#opensAt = wasIdle ? REQUESTS_BEFORE_OPENING : 2 * this.#opensAt;
      for (const { body, resolve, wait } of this.#unanswered.splice(0)) {
        wait.end();
        resolve(this.post(body));
      }
    });
  }
}
