// Keeps a canvas connected, with a fresh session for each socket.

import { CanvasReplica } from "../../canvas/replica.js";
import { backoffMs } from "../../net/backoff.js";
import { type Attempt, ReconnectLoop } from "../../net/reconnect-loop.js";
import { CANVAS_HEARTBEAT_MS, type CanvasSession, isFinalCanvasClose } from "../../protocol/canvas-sessions.js";
import { asError } from "../../protocol/errors.js";
import { describeClose, type SocketClose } from "../../protocol/socket-close.js";
import { type Api, path } from "../api.js";
import { HubError, isFinalRefusal } from "../hub-error.js";
import { HubSocket } from "../hub-socket.js";
import type { Canvas, CanvasState, OpenCanvasOptions } from "./canvas.js";

const MAX_DELAY_MS = 5000;
/** Sockets that may fail before the canvas has ever arrived. */
const OPENING_TRIES = 4;
/** The hub has missed two heartbeats, and what else it sends comes in small pieces. */
const SILENCE_MS = 2.8 * CANVAS_HEARTBEAT_MS;

/** The hub's error code for each close code that is final. */
const CLOSE_CAUSES: Record<number, string> = {
  1009: "too_large",
  4403: "forbidden",
  4404: "not_found",
  4413: "too_large",
};

/** Resolves when the stored document has arrived. */
export async function openCanvas(api: Api, options: OpenCanvasOptions): Promise<Canvas> {
  options.signal?.throwIfAborted();
  const route = path`/agents/${options.agentId}/canvas-sessions`;
  const canvas = new LiveCanvas(api, route, options);
  await canvas.flush().catch((error: unknown) => {
    throw options.signal?.aborted ? options.signal.reason : error;
  });
  return canvas;
}

function closeError(close: SocketClose): HubError {
  const { code } = close;
  const isFinal = isFinalCanvasClose(code);
  return new HubError(`the canvas's connection ended: ${describeClose(close)}`, {
    code: isFinal ? (CLOSE_CAUSES[code] ?? "invalid_request") : "unreachable",
    status: isFinal ? (code > 4000 ? code - 4000 : 413) : undefined,
  });
}

class LiveCanvas implements Canvas {
  readonly #replica = new CanvasReplica();
  readonly #life = new AbortController();
  readonly #listeners = new Set<() => void>();
  #state: CanvasState = { status: "reconnecting" };
  #hasOpened = false;
  readonly id: string;
  readonly doc = this.#replica.doc;
  readonly awareness = this.#replica.awareness;

  constructor(api: Api, route: string, { canvasId, signal }: OpenCanvasOptions) {
    this.id = canvasId;
    signal?.addEventListener("abort", this.close, { signal: this.#life.signal });
    new ReconnectLoop()
      .run({
        signal: this.#life.signal,
        delayMs: (failures) => backoffMs(failures, MAX_DELAY_MS),
        connect: (attempt) => this.#connect(api, route, attempt),
      })
      .catch((error: unknown) => this.#end(asError(error)));
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  readonly getSnapshot = (): CanvasState => this.#state;

  readonly flush = (): Promise<void> => this.#replica.flush();

  readonly close = (): void => this.#end();

  /** One session and its socket. Returns when another is worth trying. */
  async #connect(api: Api, route: string, attempt: Attempt): Promise<void> {
    const { signal } = attempt;
    const request = { body: { canvasId: this.id }, repeatable: !this.#hasOpened, signal };
    const session = await api.request<CanvasSession>("POST", route, request).catch((error: unknown) => {
      if (!this.#hasOpened || isFinalRefusal(error)) throw error;
    });
    if (!session) return;
    const error = closeError(await this.#sync(session, attempt));
    if (signal.aborted) return;
    this.#replica.disconnect();
    // After a 401, asking for the next session tells whether a new token helps.
    if (isFinalRefusal(error) && error.status !== 401) throw error;
    if (!this.#hasOpened && attempt.failures + 1 >= OPENING_TRIES) throw error;
    this.#publish({ status: "reconnecting" });
  }

  #sync({ url, room, token }: CanvasSession, { signal, succeeded }: Attempt): Promise<SocketClose> {
    const { updates } = this.#replica;
    const socket = new HubSocket(`${url}/${room}?${new URLSearchParams({ token, pieces: "true" })}`, {
      signal,
      silenceMs: SILENCE_MS,
      onOpen: () => this.#replica.connect((payload) => socket.send(payload)),
      onMessage: (data) => {
        const isSynced = this.#replica.receive(new Uint8Array(data as ArrayBuffer));
        // A try that brings some of a large canvas has not failed.
        if (this.#replica.updates > updates && !this.#hasOpened) succeeded();
        if (!isSynced || signal.aborted || this.#state.status === "connected") return;
        this.#hasOpened = true;
        succeeded();
        this.#publish({ status: "connected" });
      },
    });
    return socket.ended;
  }

  #end(error?: Error): void {
    if (this.#life.signal.aborted) return;
    this.#replica.end(error ?? new Error("the canvas was closed before the hub had confirmed it"));
    this.#life.abort();
    this.#publish({ status: "closed", error });
  }

  #publish(state: CanvasState): void {
    if (state.status === this.#state.status) return;
    this.#state = state;
    for (const listener of [...this.#listeners]) listener();
  }
}
