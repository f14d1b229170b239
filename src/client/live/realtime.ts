// The one socket of a client. It is open while something listens.

import { backoffMs } from "../../net/backoff.js";
import { type Attempt, ReconnectLoop } from "../../net/reconnect-loop.js";
import { within } from "../../net/waiting.js";
import { onWake } from "../../net/wake.js";
import { ABRIDGED_CHANNEL_PREFIX, CONVERSATION_CHANNEL_PREFIX, type RealtimeEvent } from "../../protocol/events.js";
import type { Api } from "../api.js";
import { isFinalRefusal } from "../hub-error.js";
import { RealtimeSocket } from "./realtime-socket.js";

const MAX_RECONNECT_DELAY_MS = 10_000;

/** How long each step of a try may be silent, for the tries in turn. Some are patient, in case the link is only slow. */
const TRY_SILENCE_MS = [4000, 4000, 7000, 4000, 7000, 4000, 7000, 4000, 7000, Infinity];

/** `connecting` turns into `disconnected` once a try has failed. The client keeps trying in both. */
export type ConnectionState = "connecting" | "connected" | "disconnected";

/** What a view follows. */
export interface Topic {
  /** Without one, it hears the events of agents and of conversations as a whole. */
  conversationId?: string;
  isAbridged?: boolean;
}

/** What a view tells the socket about itself. */
export interface Listener extends Topic {
  hear(event: RealtimeEvent): void;
  /** Events may have been missed until now. With `afresh`, a request under way may hang on a network that has gone. */
  check(options?: { afresh: boolean }): void;
  /** This client has stored a message in the conversation. */
  expect?(messageId: string): void;
  /** The hub has been out of reach. */
  doubt(): void;
  /** Whether it waits for a reply. */
  isAwaiting(): boolean;
  connectionChanged(): void;
}

/** Where to connect, and with what. */
interface Ticket {
  url: string;
  token: string;
}

/** Stands for the channel that the hub subscribes every socket to. */
const USER_CHANNEL = "";

function channelOf({ conversationId, isAbridged }: Topic): string {
  if (conversationId === undefined) return USER_CHANNEL;
  return (isAbridged ? ABRIDGED_CHANNEL_PREFIX : CONVERSATION_CHANNEL_PREFIX) + conversationId;
}

/**
 * Each try gets its own token and its own socket, because the hub names the socket's URL along with the token,
 * and because no close is final here: a new credential may be let in where the last one was not.
 */
export class Realtime {
  state: ConnectionState = "connecting";
  readonly #api: Api;
  readonly #channels = new Map<string, Set<Listener>>();
  #socket?: RealtimeSocket;
  #loop?: ReconnectLoop;
  /** That of a socket which died in silence. A request for another would wait on a connection that is just as dead. */
  #ticket?: Ticket;
  /** Lasts while anything listens. */
  #life?: AbortController;
  #wasSilent = false;
  #hasFailed = false;
  #closed = false;

  constructor(api: Api) {
    this.#api = api;
  }

  /** Adds a listener, and answers how to remove it. */
  listen(listener: Listener): () => void {
    if (this.#closed) throw new Error("this client is closed; create another");
    const channel = channelOf(listener);
    const known = this.#channels.get(channel);
    const listeners = (known ?? new Set()).add(listener);
    this.#channels.set(channel, listeners);
    if (!known && channel !== USER_CHANNEL) this.#socket?.subscribe(channel);
    if (!this.#life) this.#start();
    // A new subscription on an open socket checks a moment from now. Any other listener need not wait for a socket.
    if (known || channel === USER_CHANNEL || this.state !== "connected") listener.check();
    return () => {
      listeners.delete(listener);
      if (listeners.size > 0) return;
      this.#channels.delete(channel);
      if (channel !== USER_CHANNEL) this.#socket?.unsubscribe(channel);
      // A page that swaps one view for another keeps its socket.
      setTimeout(() => this.#channels.size === 0 && this.#stop());
    };
  }

  /** The listeners of one conversation, or else those of the lists. */
  listenersOf(conversationId?: string): Iterable<Listener> {
    const channels = new Set([channelOf({ conversationId }), channelOf({ conversationId, isAbridged: true })]);
    return [...channels].flatMap((channel) => [...this.#listenersOn(channel)]);
  }

  /** Whether a large event is on its way to those who follow this. */
  isReceiving(topic: Topic): boolean {
    return this.#socket?.receiving === channelOf(topic);
  }

  /** Skips the wait before the next try, and has every view compare itself with the store. */
  reconnect(): void {
    if (!this.#life) return;
    const afresh = this.state !== "connected";
    if (afresh) this.#loop?.restart();
    else this.#socket?.probe();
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

  #start(): void {
    this.#life = new AbortController();
    this.#loop = new ReconnectLoop();
    const { signal } = this.#life;
    signal.addEventListener(
      "abort",
      onWake(() => this.reconnect()),
    );
    // A try that has met silence has waited long enough.
    const delayMs = (failures: number): number => backoffMs(this.#wasSilent ? 1 : failures, MAX_RECONNECT_DELAY_MS);
    void this.#loop.run({ signal, delayMs, connect: (attempt) => this.#connect(attempt) });
  }

  #stop(): void {
    this.#life?.abort();
    this.#life = undefined;
    this.state = this.#closed ? "disconnected" : "connecting";
  }

  async #connect(attempt: Attempt): Promise<void> {
    const { signal, failures } = attempt;
    const silenceMs = Math.min(TRY_SILENCE_MS[failures % TRY_SILENCE_MS.length] ?? Infinity, this.#api.timeoutMs);
    let needsCheck: boolean;
    this.#wasSilent = false;
    try {
      const request = { body: { compact: true }, repeatable: true, triesOnce: true, signal };
      const ticket =
        this.#ticket ?? (await within(this.#api.request<Ticket>("POST", "/realtime/token", request), silenceMs));
      this.#ticket = undefined;
      this.#wasSilent = !ticket || (await this.#hear(ticket, attempt, silenceMs)).isSilent;
      if (this.#wasSilent) this.#ticket = ticket;
      // Where requests pass but sockets do not, views stay right by checking at each try.
      needsCheck = this.state !== "connected";
    } catch (error) {
      // A view learns of a refusal by asking for itself.
      needsCheck = isFinalRefusal(error);
    }
    if (signal.aborted) return;
    this.#hasFailed = true;
    for (const listener of this.#everyListener()) listener.doubt();
    this.#setState(this.state === "connected" && !this.#wasSilent ? "connecting" : "disconnected");
    if (needsCheck) for (const listener of this.#everyListener()) listener.check();
  }

  /** Passes events on until the socket has ended. */
  #hear({ url, token }: Ticket, { signal, succeeded }: Attempt, silenceMs: number): RealtimeSocket["ended"] {
    const check = (channel: string): void => {
      for (const listener of this.#listenersOn(channel)) listener.check();
    };
    const socket = new RealtimeSocket(
      { url, token, signal, silenceMs },
      {
        isWatched: () =>
          globalThis.document?.hidden === false || this.#everyListener().some((each) => each.isAwaiting()),
        // The connections for requests may be dead too. One that meets them now has them replaced by the time the socket is.
        onLate: () => void this.#api.request("GET", "/me", { signal: this.#life?.signal }).catch(() => {}),
        onConnected: () => {
          // The hub may have been restored since the last check.
          if (this.#hasFailed) for (const listener of this.#everyListener()) listener.doubt();
          for (const channel of this.#channels.keys()) if (channel !== USER_CHANNEL) socket.subscribe(channel);
          succeeded();
          this.#setState("connected");
          check(USER_CHANNEL);
        },
        onAnswered: check,
        onEvent: (channel, event) => {
          for (const listener of this.#listenersOn(channel)) listener.hear(event);
        },
      },
    );
    this.#socket = socket;
    return socket.ended;
  }

  #listenersOn(channel: string): Iterable<Listener> {
    const isOwn = channel.startsWith(CONVERSATION_CHANNEL_PREFIX) || channel.startsWith(ABRIDGED_CHANNEL_PREFIX);
    return this.#channels.get(isOwn ? channel : USER_CHANNEL) ?? [];
  }

  #setState(state: ConnectionState): void {
    if (state === this.state) return;
    this.state = state;
    for (const listener of this.#everyListener()) listener.connectionChanged();
  }

  #everyListener(): Listener[] {
    return [...this.#channels.values()].flatMap((listeners) => [...listeners]);
  }
}
