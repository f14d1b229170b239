// Keeps one socket open for as long as there is a lease to open it with.

import { backoffMs } from "../../net/backoff.js";
import { isSameLease, type RuntimeChatAuthorityPort, type RuntimeChatLease } from "../lease/authority.js";

const MAX_DELAY_MS = 3000;

/** A connection that lasted this long counts as good, and the backoff starts again. */
const STEADY_MS = 5000;

/** One try at a connection. */
export interface Attempt {
  lease: RuntimeChatLease;
  /** Aborted when this connection is no longer wanted, for whatever reason: close the socket then. */
  signal: AbortSignal;
  /** Call it when the open socket has ended. */
  lost(): void;
}

/** What `stayConnected` needs. */
export interface StayConnectedOptions {
  authority: RuntimeChatAuthorityPort;
  /** Resolves once the socket is usable. */
  connect(attempt: Attempt): Promise<void>;
  /** Hears why a later try has failed; within one outage, only when the cause changes. */
  onError?: ((error: Error) => void) | undefined;
}

/**
 * Connects, and rejects if that first try fails. From then on it connects again, with backoff, whenever the socket
 * ends, and at once when the lease is replaced. A mere renewal leaves the socket alone. Answers the way to stop.
 */
export async function stayConnected({ authority, connect, onError }: StayConnectedOptions): Promise<() => void> {
  let current = new AbortController();
  let usedLease: RuntimeChatLease | null = null;
  let timer: NodeJS.Timeout | undefined;
  let failures = 0;
  let lastProblem: string | undefined;

  function abandon(): void {
    clearTimeout(timer);
    current.abort();
  }

  function retryLater(): void {
    abandon();
    timer = setTimeout(retry, backoffMs(++failures, MAX_DELAY_MS));
  }

  function attempt(lease: RuntimeChatLease): Promise<void> {
    current = new AbortController();
    const { signal } = current;
    const startedAt = Date.now();
    usedLease = lease;
    const lost = (): void => {
      if (signal.aborted) return;
      lastProblem = undefined;
      if (Date.now() - startedAt > STEADY_MS) failures = 0;
      retryLater();
    };
    return connect({ lease, signal, lost });
  }

  function retry(): void {
    abandon();
    const lease = authority.currentLease();
    if (!lease) {
      usedLease = null;
      // An authority that cannot announce its next lease has to be asked again.
      if (!authority.subscribeLease) retryLater();
      return;
    }
    const connecting = attempt(lease);
    const { signal } = current;
    connecting.catch((error: Error) => {
      if (signal.aborted) return;
      retryLater();
      const isNews = error.message !== lastProblem;
      lastProblem = error.message;
      if (isNews) onError?.(error);
    });
  }

  const lease = authority.currentLease();
  if (!lease) throw new Error("the agent holds no lease; await holdLease() first, and do not stop it");
  await attempt(lease).catch((error: unknown) => {
    abandon();
    throw error;
  });
  const follow = (next: RuntimeChatLease | null): void => {
    if (!isSameLease(next, usedLease)) retry();
  };
  const unsubscribe = authority.subscribeLease?.(follow);
  follow(authority.currentLease());
  return () => {
    unsubscribe?.();
    abandon();
  };
}
