// The chat client's realtime connection: a series of sessions, each with its own token.

import { backoffMs } from "../../net/backoff.js";
import type { SocketClose } from "../../protocol/socket-close.js";
import type { RuntimeChatHttpPort } from "../chat/ports.js";
import { HarnessProtocolError, incomplete } from "../http/errors.js";
import { MAX_TIMER_MS } from "../http/waiting.js";
import { isSameLease, type RuntimeChatAuthorityPort, type RuntimeChatLease, requireLease } from "../lease/authority.js";
import type { RuntimeChatConnectionState, RuntimeChatRealtimePort, RuntimeRealtimeEvent } from "./centrifugo-port.js";
import type { RealtimeGrant } from "./token.js";

const MAX_DELAY_MS = 5000;
/** The share of its time after which a session is replaced. */
const RENEW_AT = 0.75;
const MIN_RENEWAL_MS = 100;
/** For a token that by this clock has expired on arrival: the clocks differ, and renewing at once would not help. */
const BLIND_RENEWAL_MS = 30_000;
/** No time in seconds is this late, and none in milliseconds this early. */
const SECONDS_BELOW = 1e11;

export interface LinkSetup {
  authority: RuntimeChatAuthorityPort;
  http: RuntimeChatHttpPort;
  realtime: RuntimeChatRealtimePort;
  now?: () => number;
  reconnectDelayMs?(attempt: number): number;
  onEvent(event: RuntimeRealtimeEvent): void;
  onState(state: RuntimeChatConnectionState): void;
  onClose(close: SocketClose): void;
  onError(error: unknown): void;
}

interface Session {
  lease: RuntimeChatLease;
  handle?: { close(): void };
}

export class RealtimeLink {
  /** The session that has connected, and the one that will replace it. They overlap, so a renewal misses nothing. */
  #live: Session | undefined;
  #next: Session | undefined;
  #timer: NodeJS.Timeout | undefined;
  #unsubscribe: (() => void) | undefined;
  #failures = 0;
  #isStopped = false;

  constructor(private readonly setup: LinkSetup) {}

  /** Opens the first session, and rejects if that fails. */
  async start(): Promise<void> {
    this.#unsubscribe = this.setup.authority.subscribeLease?.((lease) => this.#follow(lease));
    await this.#open();
    if (this.#failures === 0 || this.#isStopped) return;
    throw new HarnessProtocolError("the realtime connection was refused; check that the lease still stands");
  }

  stop(): void {
    this.#isStopped = true;
    this.#unsubscribe?.();
    this.#closeAll();
  }

  #closeAll(): void {
    clearTimeout(this.#timer);
    this.#close(this.#live);
    this.#close(this.#next);
  }

  #close(session: Session | undefined): void {
    if (session === this.#live) this.#live = undefined;
    if (session === this.#next) this.#next = undefined;
    session?.handle?.close();
  }

  #isCurrent(session: Session): boolean {
    return session === this.#live || session === this.#next;
  }

  #follow(lease: RuntimeChatLease | null): void {
    const session = this.#next ?? this.#live;
    if (this.#isStopped || (session && isSameLease(session.lease, lease))) return;
    this.#closeAll();
    if (lease) this.#reopen();
    else this.setup.onState("disconnected");
  }

  #reopen(): void {
    this.#open().catch((error: unknown) => {
      this.#retryLater();
      if (!this.#live) this.setup.onState("failed");
      this.setup.onError(error);
    });
  }

  #retryLater(): void {
    const attempt = ++this.#failures;
    this.#reopenIn(this.setup.reconnectDelayMs?.(attempt) ?? backoffMs(attempt, MAX_DELAY_MS));
  }

  #reopenIn(ms: number): void {
    clearTimeout(this.#timer);
    if (!this.#isStopped) this.#timer = setTimeout(() => this.#reopen(), Math.min(ms, MAX_TIMER_MS));
  }

  /** It rejects only while the session that it opens is still wanted. */
  async #open(): Promise<void> {
    const { authority, http, realtime, now, onState } = this.setup;
    clearTimeout(this.#timer);
    this.#close(this.#next);
    const session: Session = { lease: requireLease(authority.currentLease(), now) };
    this.#next = session;
    try {
      if (!this.#live) onState("connecting");
      const grant = await http.personalToken(session.lease);
      if (session !== this.#next) return;
      const [channel] = grant.channels;
      if (!channel) throw incomplete("the realtime token", "channels");
      this.#reopenIn(this.#renewalDelayMs(grant, session.lease));
      const handle = realtime.open({
        token: grant.token,
        url: grant.realtimeUrl,
        channel,
        ...this.#listeners(session),
      });
      session.handle = handle;
      if (this.#isCurrent(session)) await handle.ready?.();
      else handle.close();
    } catch (error) {
      if (session !== this.#next) return;
      this.#close(session);
      throw error;
    }
  }

  #listeners(session: Session) {
    const { setup } = this;
    return {
      onEvent: (event: RuntimeRealtimeEvent): void => void (this.#isCurrent(session) && setup.onEvent(event)),
      onError: (error: unknown): void => void (this.#isCurrent(session) && setup.onError(error)),
      onClose: (close: SocketClose): void => this.#lose(session, "disconnected", close),
      onState: (state: RuntimeChatConnectionState): void => {
        if (state === "connected") this.#promote(session);
        else if (state !== "connecting") this.#lose(session, state, { code: 0, reason: state });
        else if (session === this.#live) setup.onState(state);
      },
    };
  }

  #promote(session: Session): void {
    if (!this.#isCurrent(session)) return;
    if (session === this.#next) {
      this.#close(this.#live);
      this.#live = session;
      this.#next = undefined;
    }
    this.#failures = 0;
    this.setup.onState("connected");
  }

  #lose(session: Session, state: RuntimeChatConnectionState, close: SocketClose): void {
    if (!this.#isCurrent(session)) return;
    this.#close(session);
    if (!this.#next) this.#retryLater();
    if (this.#live) return;
    this.setup.onState(state);
    this.setup.onClose(close);
  }

  #renewalDelayMs({ expiresAt = Infinity }: RealtimeGrant, lease: RuntimeChatLease): number {
    const tokenEnd = expiresAt < SECONDS_BELOW ? expiresAt * 1000 : expiresAt;
    const leaseEnd = lease.held ? Infinity : Date.parse(lease.leaseExpiresAt);
    const now = (this.setup.now ?? Date.now)();
    const tokenLeftMs = tokenEnd > now ? tokenEnd - now : BLIND_RENEWAL_MS;
    return Math.max(Math.min(tokenLeftMs, leaseEnd - now) * RENEW_AT, MIN_RENEWAL_MS);
  }
}
