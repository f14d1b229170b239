import { Endpoint } from "./endpoint.js";
import { REQUEST_TIMEOUT_MS } from "./transports.js";

/** What authorises a call under a lease. */
export interface RuntimeLeaseCredential {
  runtimeLeaseCredential: string;
}

export const bearer = ({ runtimeLeaseCredential }: RuntimeLeaseCredential): Record<string, string> => ({
  authorization: `Bearer ${runtimeLeaseCredential}`,
});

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
  postJson(path: string, credential: RuntimeLeaseCredential, body: unknown, signal?: AbortSignal): Promise<unknown> {
    return this.#endpoint.json({
      method: "POST",
      path,
      headers: bearer(credential),
      body: JSON.stringify(body),
      signal,
    });
  }
}
