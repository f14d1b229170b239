import { randomUUID } from "node:crypto";
import { pause } from "../../net/pause.js";
import { retryDelayMs } from "../../net/retry.js";
import { asError } from "../../protocol/errors.js";
import { Endpoint } from "../http/endpoint.js";
import { hasCode } from "../http/errors.js";
import type { AgentKeyPair } from "../identity/index.js";
import type { RuntimeChatAuthorityPort, RuntimeChatLease } from "./authority.js";
import {
  enroll,
  type LeaseTerms,
  type Registrant,
  type Registration,
  register,
  release,
  renew,
} from "./registration.js";

/** Who an agent is, and where its hub is. */
export interface AgentConnectionOptions {
  hubUrl: string;
  keys: AgentKeyPair;
  /** The id under which the hub knows `keys`. */
  agentId?: string;
  /** In place of `agentId`: enrols `keys` on first use. Later starts with the same key may pass it again. */
  enrollToken?: string;
  /** Hears of trouble, the error that stops the agent included. Default: `process.emitWarning`. */
  onError?: (error: Error) => void;
}

/** What `holdLease` needs. */
export interface HoldLeaseOptions extends AgentConnectionOptions {
  /** The methods that the hub may deliver. Without `session/prompt`, prompts come as the chat client's `message`. */
  methods: readonly string[];
  /** Shown to apps, such as `canvas` and `terminal`. */
  capabilities?: readonly string[];
}

/** A lease that renews itself, and is replaced if it expires. */
export interface HeldLease extends RuntimeChatAuthorityPort {
  readonly agentId: string;
  /** The additions to BeeOS's protocol that the hub has announced. */
  readonly features: ReadonlySet<string>;
  /** Resolves when it is over: with the reason if the agent was fenced or revoked. It never rejects. */
  readonly closed: Promise<Error | undefined>;
  subscribeLease(listener: (lease: RuntimeChatLease | null) => void): () => void;
  /** Sends the next heartbeat now, to learn whether the lease still stands. */
  renewNow(): void;
  /** Stops renewing, and gives the lease up. */
  stop(): Promise<void>;
}

/** Registers an agent and keeps its lease. It rejects if that first try fails, and rides out every later outage. */
export const holdLease = (options: HoldLeaseOptions): Promise<HeldLease> => holdLeaseOn({}, options);

export async function holdLeaseOn(terms: LeaseTerms, options: HoldLeaseOptions): Promise<HeldLease> {
  const { hubUrl, keys, enrollToken, methods = [], capabilities = [] } = options;
  if (!keys?.publicKey) throw new TypeError("keys is missing; pass what loadAgentKeyPair() gives");
  // Enrolment has its own endpoint: a first registration must know of no additions, so that it does not ask to resume.
  const enrolledId = enrollToken ? await enroll(new Endpoint(hubUrl), keys, enrollToken) : undefined;
  const agentId = options.agentId || enrolledId;
  if (!agentId) throw new TypeError('pass agentId or enrollToken; "waggle agents add NAME" gives both');
  const stopping = new AbortController();
  const endpoint = new Endpoint(hubUrl);
  const { signal } = stopping;
  const registrant = { endpoint, keys, agentId, handlerIdentity: randomUUID(), methods, capabilities, terms, signal };
  return new LeaseHolder(registrant, await register(registrant), stopping, reporter(options.onError));
}

/** Passes errors on. One that the listener itself throws becomes a warning, and so stops nothing. */
export function reporter(onError: ((error: Error) => void) | undefined): (thrown: unknown) => void {
  return (thrown) => {
    try {
      (onError ?? process.emitWarning)(asError(thrown));
    } catch (error) {
      process.emitWarning(asError(error));
    }
  };
}

class LeaseHolder implements HeldLease {
  readonly agentId: string;
  readonly closed: Promise<Error | undefined>;
  readonly #registrant: Registrant;
  readonly #stopping: AbortController;
  readonly #report: (error: unknown) => void;
  readonly #listeners = new Set<(lease: RuntimeChatLease | null) => void>();
  #registration: Registration | undefined;
  #waking = new AbortController();

  constructor(
    registrant: Registrant,
    first: Registration,
    stopping: AbortController,
    report: (error: unknown) => void,
  ) {
    this.agentId = registrant.agentId;
    this.#registrant = registrant;
    this.#registration = first;
    this.#stopping = stopping;
    this.#report = report;
    this.closed = this.#hold();
  }

  get features(): ReadonlySet<string> {
    return this.#registrant.endpoint.features;
  }

  currentLease = (): RuntimeChatLease | null => this.#registration?.lease ?? null;

  subscribeLease = (listener: (lease: RuntimeChatLease | null) => void): (() => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  renewNow = (): void => this.#waking.abort();

  stop = async (): Promise<void> => {
    this.#stopping.abort();
    this.#waking.abort();
    await this.closed;
  };

  async #hold(): Promise<Error | undefined> {
    const { endpoint, signal } = this.#registrant;
    let failures = 0;
    // The first wait is cut short at random, so that agents that start together do not beat together.
    let delayMs = ((this.#registration?.heartbeatIntervalMs ?? 0) * (1 + 3 * Math.random())) / 4;
    for (;;) {
      await pause(delayMs, this.#waking.signal);
      if (signal.aborted) break;
      this.#waking = new AbortController();
      try {
        const held = this.#registration;
        this.#publish(await (held ? renew(this.#registrant, held) : register(this.#registrant)));
        failures = 0;
        delayMs = this.#registration?.heartbeatIntervalMs ?? 0;
      } catch (error) {
        if (signal.aborted) break;
        const isFinal = hasCode(error, "lease_fenced", "agent_revoked", "not_enrolled");
        if (isFinal) this.#publish(undefined);
        if (isFinal || failures === 0) this.#report(error);
        if (isFinal) return error;
        delayMs = retryDelayMs(++failures, error);
      }
    }
    const lease = this.currentLease();
    this.#publish(undefined);
    if (lease) await release(endpoint, lease);
    return undefined;
  }

  #publish(registration: Registration | undefined): void {
    if (registration === this.#registration) return;
    this.#registration = registration;
    for (const listener of [...this.#listeners]) {
      try {
        listener(this.currentLease());
      } catch (error) {
        this.#report(error);
      }
    }
  }
}
