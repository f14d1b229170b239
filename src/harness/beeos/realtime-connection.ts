// The chat client's realtime connection: a series of sessions, each with its own token.

import { backoffMs } from "../../net/backoff.js";
import { type Attempt, ReconnectLoop } from "../../net/reconnect-loop.js";
import { aborted, MAX_TIMER_MS } from "../../net/waiting.js";
import type { SocketClose } from "../../protocol/socket-close.js";
import { HarnessProtocolError, incomplete } from "../http/errors.js";
import { isUsable, onLeaseChange, type RuntimeChatLease } from "../lease/authority.js";
import type { RuntimeChatConnectionState, RuntimeChatRealtimePort, RuntimeRealtimeEvent } from "./centrifugo-port.js";
import type { Ports } from "./port-sink.js";
import type { RealtimeGrant } from "./realtime-token.js";

const MAX_DELAY_MS = 5000;
/** The share of its time after which a session is replaced. */
const RENEW_AT = 0.75;
const MIN_RENEWAL_MS = 100;
/** No time in seconds is this late, and none in milliseconds this early. */
const SECONDS_BELOW = 1e11;

interface ConnectionSetup extends Ports {
  realtime: RuntimeChatRealtimePort;
  reconnectDelayMs?(attempt: number): number;
  onEvent(event: RuntimeRealtimeEvent): void;
  onState(state: RuntimeChatConnectionState): void;
  onClose(close: SocketClose): void;
  onError(error: unknown): void;
}

export class RealtimeConnection {
  readonly #life = new AbortController();
  readonly #loop = new ReconnectLoop();
  /** Closes the session that has connected. It outlasts its attempt until the next one connects, so nothing is missed. */
  #live: AbortController | undefined;
  /** Resolves `start`, until it has. */
  #onStarted: (() => void) | undefined;

  constructor(private readonly setup: ConnectionSetup) {}

  /** Rejects if the first session fails to open. Without a lease it resolves, and connects when one comes. */
  start(): Promise<void> {
    const { authority, reconnectDelayMs = (failures) => backoffMs(failures, MAX_DELAY_MS) } = this.setup;
    const { signal } = this.#life;
    const onChange = (): void => {
      this.#lose("disconnected", { code: 0, reason: "the lease has ended" });
      this.#loop.restart();
    };
    onLeaseChange(authority, onChange, signal);
    return new Promise((resolve, reject) => {
      this.#onStarted = resolve;
      const connect = (attempt: Attempt): Promise<unknown> => this.#attempt(attempt);
      this.#loop.run({ signal, delayMs: reconnectDelayMs, connect }).then(resolve, reject);
    });
  }

  stop(): void {
    this.#life.abort();
    this.#live?.abort();
  }

  async #attempt(attempt: Attempt): Promise<unknown> {
    const { authority, now, onState, onError } = this.setup;
    const lease = authority.currentLease();
    try {
      if (isUsable(lease, now)) await this.#open(lease, attempt);
      else if (lease || !authority.subscribeLease) attempt.lost();
    } catch (error) {
      if (this.#onStarted) throw error;
      if (attempt.signal.aborted) return;
      if (!this.#live) onState("failed");
      return onError(error);
    }
    this.#onStarted?.();
    this.#onStarted = undefined;
    return aborted(attempt.signal);
  }

  async #open(lease: RuntimeChatLease, attempt: Attempt): Promise<void> {
    const { realtime, onState, onEvent, onError } = this.setup;
    if (!this.#live) onState("connecting");
    const grant = await this.#freshGrant(lease);
    if (attempt.signal.aborted) return;
    const [channel] = grant.channels;
    if (!channel) throw incomplete("the realtime token", "channels");

    const session = new AbortController();
    const leaseLeftMs = lease.held ? Infinity : Date.parse(lease.leaseExpiresAt) - this.#now();
    const renewalMs = Math.max(Math.min(this.#leftMs(grant), leaseLeftMs) * RENEW_AT, MIN_RENEWAL_MS);
    const renewal = setTimeout(this.#loop.restart, Math.min(renewalMs, MAX_TIMER_MS));
    attempt.signal.addEventListener("abort", () => {
      clearTimeout(renewal);
      if (session !== this.#live) session.abort();
    });
    let wasRefused = false;
    const onLost = (state: RuntimeChatConnectionState, close: SocketClose): void => {
      if (session.signal.aborted) return;
      if (!this.#live || this.#live === session) this.#lose(state, close, session);
      wasRefused = true;
      // The first session's refusal is thrown below.
      if (!this.#onStarted) attempt.lost();
    };
    const handle = realtime.open({
      token: grant.token,
      url: grant.realtimeUrl,
      channel,
      onEvent: (event) => session.signal.aborted || onEvent(event),
      onError: (error) => session.signal.aborted || onError(error),
      onClose: (close) => onLost("disconnected", close),
      onState: (state) => {
        if (session.signal.aborted || (state === "connecting" && session !== this.#live)) return;
        if (state === "disconnected" || state === "failed") return onLost(state, { code: 0, reason: state });
        if (session !== this.#live) this.#live?.abort();
        this.#live = session;
        if (state === "connected") attempt.succeeded();
        onState(state);
      },
    });
    if (session.signal.aborted) handle.close();
    else {
      session.signal.addEventListener("abort", () => handle.close());
      await handle.ready?.().catch((error: unknown) => session.signal.aborted || Promise.reject(error));
    }
    if (wasRefused)
      throw new HarnessProtocolError("the realtime connection was refused; check that the lease still stands");
  }

  /** Closes a session, by default the connected one, and says so. */
  #lose(state: RuntimeChatConnectionState, close: SocketClose, session = this.#live): void {
    this.#live = undefined;
    session?.abort();
    this.setup.onState(state);
    if (session) this.setup.onClose(close);
  }

  /** A token that has expired on its way, as when the machine slept, is asked for again. */
  async #freshGrant(lease: RuntimeChatLease): Promise<RealtimeGrant> {
    let grant = await this.setup.http.personalToken(lease);
    if (this.#leftMs(grant) <= 0) grant = await this.setup.http.personalToken(lease);
    if (this.#leftMs(grant) > 0) return grant;
    throw new HarnessProtocolError("new realtime tokens have already expired; check this machine's clock");
  }

  #leftMs({ expiresAt = Infinity }: RealtimeGrant): number {
    return (expiresAt < SECONDS_BELOW ? expiresAt * 1000 : expiresAt) - this.#now();
  }

  #now(): number {
    return (this.setup.now ?? Date.now)();
  }
}
