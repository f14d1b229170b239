import { setMaxListeners } from "node:events";
import type { Endpoint } from "../http/endpoint.js";
import { bearer } from "../http/lease-http.js";
import { retrying } from "../http/retry.js";
import { leaseLost, type RuntimeChatLease } from "../lease/authority.js";

/** An agent's requests under one lease. They ride out outages, and end with the lease. */
export class LeaseCalls {
  readonly #ending = new AbortController();
  /** Aborts when the lease has ended. */
  readonly signal = this.#ending.signal;

  constructor(
    readonly endpoint: Endpoint,
    /** Replaced at each renewal. */
    public lease: RuntimeChatLease,
  ) {
    setMaxListeners(0, this.signal);
  }

  end(): void {
    this.#ending.abort(leaseLost("the agent's lease has ended"));
  }

  /** One try. */
  once(method: string, path: string, body?: object, signal = this.signal, timeoutMs?: number): Promise<unknown> {
    const headers = bearer(this.lease);
    return this.endpoint.json({ method, path, headers, body: body && JSON.stringify(body), signal, timeoutMs });
  }

  /** Tries until there is an answer. The call must be safe to repeat. */
  json(method: string, path: string, body?: object, signal = this.signal): Promise<unknown> {
    return retrying(() => this.once(method, path, body, signal), signal);
  }

  download(path: string, signal: AbortSignal): Promise<Buffer> {
    return retrying(() => this.endpoint.bytes({ method: "GET", path, headers: bearer(this.lease), signal }), signal);
  }
}
