import proxiedFetch from "../../net/node/fetch.js";
import { Silence, watched } from "../../net/silence-watch.js";
import { Endpoint } from "../http/endpoint.js";
import { REQUEST_TIMEOUT_MS } from "../http/transports.js";
import { bearer, type RuntimeLeaseCredential } from "../lease/authority.js";

function sizeOf(body: RequestInit["body"]): number {
  const pieces = body instanceof FormData ? [...body.values()] : [body ?? ""];
  return new Blob(pieces as BlobPart[]).size;
}

/** Sends requests with a lease's credential to one origin, and follows no redirect. */
export class RuntimeLeaseHttp {
  readonly #endpoint: Endpoint;
  readonly #fetch: typeof fetch | undefined;

  constructor(options: { origin: string; fetch?: typeof fetch }) {
    this.#endpoint = new Endpoint(options.origin, options.fetch);
    this.#fetch = options.fetch;
  }

  /** The response, whatever its status. Without `init.signal` the request times out when it is silent. */
  async fetch(path: string, credential: RuntimeLeaseCredential, init: RequestInit = {}): Promise<Response> {
    const headers = { ...Object.fromEntries(new Headers(init.headers)), ...bearer(credential) };
    const url = this.#endpoint.urlOf(path);
    const send = (signal: AbortSignal): Promise<Response> =>
      (this.#fetch ?? proxiedFetch)(url, { ...init, headers, signal, redirect: "manual" });
    if (init.signal) return send(init.signal);
    const expected = { name: path, timeoutMs: REQUEST_TIMEOUT_MS, bytes: sizeOf(init.body) };
    const reading = this.#endpoint.watch.run(expected, async (signal, progress) => {
      const response = await send(signal);
      // The caller reads what its copy has buffered.
      await watched(response.clone(), progress).arrayBuffer();
      return response;
    });
    return reading.catch((error: unknown) => {
      throw error instanceof Silence ? new DOMException(error.message, "TimeoutError") : error;
    });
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
