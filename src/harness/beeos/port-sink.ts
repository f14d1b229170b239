// Carries a reply's patches, and its other requests, through the reference's HTTP port.

import { type RetryPolicy, retrying } from "../../net/retry.js";
import type { BatchedPatch } from "../../protocol/runtime-api.js";
import {
  isSameLease,
  leaseLost,
  type RuntimeChatAuthorityPort,
  type RuntimeChatLease,
  requireLease,
} from "../lease/authority.js";
import type { PatchSink, SealPatch } from "../replies/sink.js";
import { partValue } from "./part-json.js";
import type { RuntimeChatCallOptions, RuntimeChatHttpPort, RuntimeChatPatchInput } from "./ports.js";

/** How long an outage is ridden out under a lease that nobody is known to renew. */
const PATIENCE_MS = 10_000;

export interface Ports {
  authority: RuntimeChatAuthorityPort;
  http: RuntimeChatHttpPort;
  /** The clock, in milliseconds, by which a lease has expired. */
  now?: () => number;
}

type PortCall<T> = (lease: RuntimeChatLease, options: RuntimeChatCallOptions) => Promise<T>;

export class PortSink implements PatchSink {
  /** The creation of the row, for which every patch waits. */
  #opening: Promise<unknown> | undefined;
  #hasFailedToOpen = false;
  #lease: RuntimeChatLease | undefined;
  readonly #partValues: unknown[] = [];

  /** `assertAttempt` runs before and after each request, and throws to stop the writer. */
  constructor(
    private readonly ports: Ports,
    private readonly assertAttempt?: () => void,
  ) {}

  async send(seal: SealPatch, allParts: () => readonly string[]): Promise<void> {
    const { http } = this.ports;
    await this.#opening;
    await http.patchTurn?.(this.currentLease());
    const input = this.#inputOf(seal(), allParts());
    await this.#once((lease, options) => http.patchMessage(lease, input, options));
  }

  retryPolicy(): RetryPolicy {
    let firstFailureAt: number | undefined;
    return {
      givesUp: () => {
        firstFailureAt ??= performance.now();
        return this.#hasFailedToOpen || (!this.#lease?.held && performance.now() - firstFailureAt > PATIENCE_MS);
      },
    };
  }

  /** Makes a call under the reply's lease, and repeats it through an outage. */
  request<T>(call: PortCall<T>): Promise<T> {
    return retrying(() => this.#once(call), this.retryPolicy());
  }

  /** Like `request`, for the call that creates the row. */
  open(call: PortCall<unknown>): Promise<unknown> {
    this.#opening = this.request(call);
    this.#opening.catch(() => {
      this.#hasFailedToOpen = true;
    });
    return this.#opening;
  }

  /** The lease under which the reply began, as last renewed. Throws if that has expired or been replaced. */
  currentLease(): RuntimeChatLease {
    const lease = requireLease(this.ports.authority.currentLease(), this.ports.now);
    if (this.#lease && !isSameLease(this.#lease, lease)) throw leaseLost("the lease that began this reply has ended");
    this.#lease = lease;
    return lease;
  }

  async #once<T>(call: PortCall<T>): Promise<T> {
    this.assertAttempt?.();
    const result = await call(this.currentLease(), { retry: false });
    this.assertAttempt?.();
    this.currentLease();
    return result;
  }

  #inputOf({ key, parts, ...rest }: BatchedPatch, allParts: readonly string[]): RuntimeChatPatchInput {
    if (!parts) return { ...rest, operationKey: key };
    const values = this.#partValues;
    for (const json of allParts.slice(values.length)) values.push(partValue(json));
    for (const [index, json] of parts) values[index] = JSON.parse(json);
    return { ...rest, operationKey: key, parts: [...values], changedParts: parts.map(([index]) => index) };
  }
}
