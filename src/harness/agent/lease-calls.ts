import { setMaxListeners } from "node:events";
import { BAD_ANSWER } from "../../net/request-error.js";
import { type RetryPolicy, retrying } from "../../net/retry.js";
import { isTransientStatus } from "../../protocol/errors.js";
import { FEATURES } from "../../protocol/runtime-api.js";
import type { Endpoint } from "../http/endpoint.js";
import type { Call } from "../http/transports.js";
import { bearer, leaseLost, type RuntimeChatLease } from "../lease/authority.js";
import { PatchBatcher } from "../replies/patch-batcher.js";
import { PatchSocket } from "../replies/patch-socket.js";
import { type PatchSink, plainPatchCall } from "../replies/sink.js";

/** A request that a proxy keeps refusing while this many heartbeats get through is blocked, and the hub is not away. */
const HEARTBEATS_PAST_A_BLOCK = 3;

/** An agent's requests under one lease. They ride out outages, and end with the lease. */
export class LeaseCalls {
  readonly #ending = new AbortController();
  /** Aborts when the lease has ended. */
  readonly signal = this.#ending.signal;
  /** Takes the patches of all replies. */
  readonly sink: PatchSink;
  /** The highest version of its queue that the hub has named. Sent back, it shows the hub a store that was restored. */
  queueVersion: number | undefined;
  #renewals = 0;

  constructor(
    private readonly endpoint: Endpoint,
    public lease: RuntimeChatLease,
  ) {
    setMaxListeners(0, this.signal);
    const batcher = new PatchBatcher(new PatchSocket(endpoint, () => bearer(this.lease)));
    this.sink = {
      send: (seal, allParts) =>
        endpoint.features.has(FEATURES.patchBatch)
          ? batcher.send(seal)
          : endpoint.bytes(plainPatchCall(seal(), allParts(), bearer(this.lease))).then(() => {}),
      retryPolicy: () => this.#retryPolicy(this.signal),
    };
  }

  renew(lease: RuntimeChatLease): void {
    this.lease = lease;
    this.#renewals++;
  }

  end(): void {
    this.#ending.abort(leaseLost("the agent's lease has ended"));
  }

  /** One try of a call that is safe to repeat. The hub may hold it for `heldMs`. */
  once(method: string, path: string, body?: object, signal = this.signal, heldMs?: number): Promise<unknown> {
    return this.endpoint.json({ ...this.#call(method, path, signal), body: body && JSON.stringify(body), heldMs });
  }

  /** Tries until the hub has answered. The call must be safe to repeat. */
  json(method: string, path: string, body?: object, signal = this.signal): Promise<unknown> {
    return retrying(() => this.once(method, path, body, signal), this.#retryPolicy(signal));
  }

  download(path: string, signal = this.signal): Promise<Buffer> {
    return retrying(() => this.endpoint.bytes(this.#call("GET", path, signal)), this.#retryPolicy(signal));
  }

  #call(method: string, path: string, signal: AbortSignal): Call {
    return { method, path, headers: bearer(this.lease), signal, isRepeatable: true };
  }

  #retryPolicy(signal: AbortSignal): RetryPolicy {
    let refusedSince = this.#renewals;
    const givesUp: RetryPolicy["givesUp"] = ({ code, status = 0 }) => {
      if (code !== BAD_ANSWER || isTransientStatus(status)) refusedSince = this.#renewals;
      return this.#renewals - refusedSince >= HEARTBEATS_PAST_A_BLOCK;
    };
    return { signal, givesUp };
  }
}
