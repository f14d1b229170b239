// The one socket of a client. It is open while something listens.

import { Centrifuge } from "centrifuge";
import type { IssuedToken } from "../../protocol/app-api.js";
import { backoffMs } from "../../protocol/backoff.js";
import { CONVERSATION_CHANNEL_PREFIX, type RealtimeEvent } from "../../protocol/events.js";
import type { Api } from "../api.js";
import { isFinalRefusal } from "../hub-error.js";
import { onWake } from "../wake.js";
import { Socket } from "../web-socket.js";

const MAX_RECONNECT_DELAY_MS = 10_000;

/** `connecting` turns into `disconnected` once a try has failed. The client keeps trying in both. */
export type ConnectionState = "connecting" | "connected" | "disconnected";

/** What a view tells the socket about itself. */
export interface Listener {
  /** Without one, it hears the events of agents and of conversations as a whole. */
  conversationId?: string;
  hear(event: RealtimeEvent): void;
  /** Events may have been missed until now. With `afresh`, a request under way may hang on a network that has gone. */
  check(options?: { afresh: boolean }): void;
  /** This client has stored a message in the conversation. */
  expect?(messageId: string): void;
  connectionChanged(): void;
}

const USER_TOPIC = "";

/**
 * Each try gets its own token and its own `Centrifuge`, because the hub names the socket's URL along with the token,
 * and because no close is final here: a new credential may be let in where the last one was not.
 */
export class Realtime {
  state: ConnectionState = "connecting";
  readonly #api: Api;
  readonly #topics = new Map<string, Set<Listener>>();
  #socket?: Centrifuge;
  /** Ends the current try, its socket, or the wait before the next try. */
  #attempt?: AbortController;
  #failures = 0;
  #stopWaking?: () => void;
  #closed = false;

  constructor(api: Api) {
    this.#api = api;
  }

  /** Adds a listener, and answers how to remove it. */
  listen(listener: Listener): () => void {
    if (this.#closed) throw new Error("this client is closed; create another");
    const topic = listener.conversationId ?? USER_TOPIC;
    const known = this.#topics.get(topic);
    const listeners = (known ?? new Set()).add(listener);
    this.#topics.set(topic, listeners);
    if (!known) this.#subscribe(topic, listeners);
    if (!this.#attempt) {
      this.#stopWaking = onWake(() => this.reconnect());
      void this.#connect();
    }
    // A new subscription on an open socket checks a moment from now. Any other listener need not wait for a socket.
    if (known || topic === USER_TOPIC || this.state !== "connected") listener.check();
    return () => {
      listeners.delete(listener);
      if (listeners.size > 0) return;
      this.#topics.delete(topic);
      this.#socket?.removeSubscription(this.#socket.getSubscription(CONVERSATION_CHANNEL_PREFIX + topic));
      // A page that swaps one view for another keeps its socket.
      setTimeout(() => this.#topics.size === 0 && this.#stop());
    };
  }

  /** The listeners of one conversation, or else those of the lists. */
  listenersOf(conversationId = USER_TOPIC): Iterable<Listener> {
    return this.#topics.get(conversationId) ?? [];
  }

  /** Skips the wait before the next try, and has every view compare itself with the store. */
  reconnect(): void {
    if (!this.#attempt) return;
    this.#failures = 0;
    const afresh = this.state !== "connected";
    if (afresh) void this.#connect();
    for (const listener of this.#everyListener()) listener.check({ afresh });
  }

  /** Ends the socket and every view for good. */
  close(): void {
    this.#closed = true;
    this.#stop();
    for (const listener of this.#everyListener()) listener.connectionChanged();
  }

  get closed(): boolean {
    return this.#closed;
  }

  async #connect(): Promise<void> {
    const signal = this.#nextAttempt();
    try {
      const request = { body: { compact: true }, signal };
      const { url, token } = await this.#api.request<IssuedToken & { url: string }>("POST", "/realtime/token", request);
      if (!signal.aborted) this.#open(url, token, signal);
    } catch (error) {
      // A view learns of a refusal by asking for itself.
      if (!signal.aborted) this.#retry({ check: isFinalRefusal(error) });
    }
  }

  #open(url: string, token: string, signal: AbortSignal): void {
    const socket = new Centrifuge(url, { token, websocket: Socket, timeout: this.#api.timeoutMs });
    signal.addEventListener("abort", () => {
      this.#socket = undefined;
      socket.disconnect();
    });
    socket.on("connected", () => {
      this.#failures = 0;
      this.#setState("connected");
      for (const listener of this.listenersOf()) listener.check();
    });
    socket.on("publication", ({ data }) => {
      for (const listener of this.listenersOf()) listener.hear(data);
    });
    this.#socket = socket;
    for (const [topic, listeners] of this.#topics) this.#subscribe(topic, listeners);
    socket.connect();
    // Where requests pass but sockets do not, views stay right by checking at each try.
    const lost = (): void => void (signal.aborted || this.#retry({ check: this.state !== "connected" }));
    socket.on("connecting", lost).on("disconnected", lost).on("error", lost);
  }

  #subscribe(topic: string, listeners: Set<Listener>): void {
    if (!this.#socket || topic === USER_TOPIC) return;
    const check = (): void => {
      for (const listener of listeners) listener.check();
    };
    this.#socket
      .newSubscription(CONVERSATION_CHANNEL_PREFIX + topic)
      .on("publication", ({ data }) => {
        for (const listener of listeners) listener.hear(data);
      })
      .on("subscribed", check)
      .on("unsubscribed", check)
      .subscribe();
  }

  #retry({ check }: { check: boolean }): void {
    const signal = this.#nextAttempt();
    const timer = setTimeout(() => this.#connect(), backoffMs(++this.#failures, MAX_RECONNECT_DELAY_MS));
    signal.addEventListener("abort", () => clearTimeout(timer));
    this.#setState(this.state === "connected" ? "connecting" : "disconnected");
    if (check) for (const listener of this.#everyListener()) listener.check();
  }

  #nextAttempt(): AbortSignal {
    this.#attempt?.abort();
    this.#attempt = new AbortController();
    return this.#attempt.signal;
  }

  #stop(): void {
    this.#attempt?.abort();
    this.#attempt = undefined;
    this.#stopWaking?.();
    this.#failures = 0;
    this.state = this.#closed ? "disconnected" : "connecting";
  }

  #setState(state: ConnectionState): void {
    if (state === this.state) return;
    this.state = state;
    for (const listener of this.#everyListener()) listener.connectionChanged();
  }

  #everyListener(): Listener[] {
    return [...this.#topics.values()].flatMap((listeners) => [...listeners]);
  }
}
