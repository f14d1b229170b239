// Keeps one socket open for as long as there is a lease to open it with.

import { backoffMs } from "../../net/backoff.js";
import { type Attempt as LoopAttempt, ReconnectLoop } from "../../net/reconnect-loop.js";
import { aborted } from "../../net/waiting.js";
import { messageOf } from "../../protocol/errors.js";
import { onLeaseChange, type RuntimeChatAuthorityPort, type RuntimeChatLease } from "../lease/authority.js";

const MAX_DELAY_MS = 3000;

/** A connection that lasted this long counts as good, and the backoff starts again. */
const STEADY_MS = 5000;

/** One try at a connection, under one lease. */
export interface Attempt extends Pick<LoopAttempt, "signal" | "succeeded" | "lost"> {
  lease: RuntimeChatLease;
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
export function stayConnected({ authority, connect, onError }: StayConnectedOptions): Promise<() => void> {
  return new Promise((resolve, reject) => {
    const life = new AbortController();
    const loop = new ReconnectLoop();
    let hasConnected = false;
    let lastProblem: string | undefined;

    async function attempt({ signal, succeeded, lost }: LoopAttempt): Promise<unknown> {
      const lease = authority.currentLease();
      if (!lease && !hasConnected)
        throw new Error("the agent holds no lease; await holdLease() first, and do not stop it");
      // An authority that cannot announce its next lease has to be asked again.
      if (!lease) return authority.subscribeLease && aborted(signal);
      const startedAt = Date.now();
      try {
        await connect({ lease, signal, succeeded, lost });
      } catch (error) {
        if (!hasConnected) throw error;
        if (signal.aborted) return;
        if (messageOf(error) !== lastProblem) onError?.(error as Error);
        lastProblem = messageOf(error);
        return;
      }
      hasConnected = true;
      lastProblem = undefined;
      resolve(() => life.abort());
      signal.addEventListener("abort", () => Date.now() - startedAt > STEADY_MS && succeeded());
      return aborted(signal);
    }

    onLeaseChange(authority, loop.restart, life.signal);
    loop
      .run({ signal: life.signal, delayMs: (failures) => backoffMs(failures, MAX_DELAY_MS), connect: attempt })
      .catch((error: unknown) => {
        life.abort();
        reject(error);
      });
  });
}
