import { Endpoint } from "../http/endpoint.js";
import { REQUEST_TIMEOUT_MS } from "../http/transports.js";
import { bearer, type RuntimeLeaseCredential } from "../lease/authority.js";

/** Sends requests with a lease's credential to one origin, and follows no redirect. */
export class RuntimeLeaseHttp {
  readonly #endpoint: Endpoint;
  readonly #fetch: typeof fetch | undefined;

  constructor(options: { origin: string; fetch?: typeof fetch }) {
    this.#endpoint = new Endpoint(options.origin, options.fetch);
    this.#fetch = options.fetch;
  }

  /** The response, whatever its status. Without `init.signal` the request times out. */
  async fetch(path: string, credential: RuntimeLeaseCredential, init: RequestInit = {}): Promise<Response> {
    const headers = { ...Object.fromEntries(new Headers(init.headers)), ...bearer(credential) };
    const signal = init.signal ?? AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    return (this.#fetch ?? fetch)(this.#endpoint.urlOf(path), { ...init, headers, signal, redirect: "manual" });
  }

  /** Posts JSON and answers the parsed JSON. Anything but a success is a `HarnessProtocolError`. */
  async postJson(
    path: string,
    credential: RuntimeLeaseCredential,
    body: unknown,
    signal?: AbortSignal,
  ): Promise<unknown> {
    if (signal !== undefined && !(signal instanceof AbortSignal)) {
      throw new TypeError("postJson takes an AbortSignal as its fourth argument; for a Response, call fetch()");
    }
    return this.#endpoint.json({
      method: "POST",
      path,
      headers: bearer(credential),
      body: JSON.stringify(body),
      signal,
    });
  }
}
