// Calls to the app API: the credential, deadlines, retries and errors.

import runtimeSend from "#fetch";
import { type Answer, type Outgoing, type Send, sendWith } from "../net/answer.js";
import { badAnswer, failureOf, fieldsOf, jsonOrText, parseHubUrl, UNREACHABLE } from "../net/request-error.js";
import { type RetryPolicy, retrying } from "../net/retry.js";
import { type Progress, Silence, SilenceWatch, UPLOAD_BYTES } from "../net/silence-watch.js";
import { Slots } from "../net/slots.js";
import { withDeadline } from "../net/waiting.js";
import { API_PREFIX } from "../protocol/app-api.js";
import { messageOf } from "../protocol/errors.js";
import { FEATURES_HEADER } from "../protocol/runtime-api.js";
import { HubError } from "./hub-error.js";

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_TRIES = 6;
const MAX_RETRY_DELAY_MS = 10_000;
/** Browsers open six connections to a host. Large transfers leave one of them to everything else. */
const CONNECTIONS = 6;
const LARGE_UPLOADS = 3;
const LARGE_DOWNLOADS = 2;
const LARGE_BYTES = 256 * 1024;
/** For this long after an answer, its connection is trusted with a request that cannot be repeated. */
const TRUSTED_MS = 1000;

/** Where the hub is, and how to talk to it. */
export interface HubAddress {
  /** The hub's origin, such as `https://hub.example.com`. */
  hubUrl: string;
  /** For how long one try of a request may be silent. Default: 30 s. */
  timeoutMs?: number;
  /** Carries the requests. Default: the global `fetch`, or in Node `node:http`. */
  fetch?: typeof fetch;
}

/** A hub and a credential for it: `token`, `getToken`, or both. */
export interface ApiOptions extends HubAddress {
  /** A user token, a share token or the admin key. */
  token?: string;
  /** Gives a new token. It is called when there is none yet, and when the hub has refused the last one. */
  getToken?: () => string | Promise<string>;
}

/** What a request carries. */
export interface RequestOptions {
  /** Sent as JSON, unless it is a `Blob`. */
  body?: unknown;
  query?: Record<string, string | number | undefined>;
  headers?: Record<string, string>;
  /** Whether a request that may have arrived can be sent again. Default: only a GET. */
  repeatable?: boolean;
  /** Leaves trying again to a caller that has a loop of its own. */
  triesOnce?: boolean;
  /** For how long the hub may rightly say nothing, on top of the timeout. */
  heldMs?: number;
  /** About how many bytes the answer has. */
  size?: number;
  signal?: AbortSignal;
}

/** A template tag for paths, which keeps each id inside its own segment. */
export function path(pieces: TemplateStringsArray, ...ids: string[]): string {
  const segments = ids.map((id) => {
    // A URL resolves these to another route, however they are encoded.
    if (typeof id !== "string" || /^\.{0,2}$/.test(id)) throw new TypeError(`${JSON.stringify(id)} is not an id`);
    return encodeURIComponent(id);
  });
  return String.raw(pieces, ...segments);
}

/** The app API of one hub, under one credential. */
export class Api {
  /** The hub's origin. */
  readonly hubUrl: string;
  readonly timeoutMs: number;
  readonly #options: ApiOptions;
  readonly #carry: Send;
  #token?: string;
  #nextToken?: Promise<string>;
  #hasAnnounced = false;
  /** Until the first answer there is no connection to distrust. */
  #answeredAt = Infinity;
  readonly #uploads = new Slots(LARGE_UPLOADS);
  readonly #downloads = new Slots(LARGE_DOWNLOADS);
  readonly #watch = new SilenceWatch({
    ask: (signal) => this.#ask(signal),
    // The pool of `fetch` cannot be emptied, but a dead connection leaves it with the request that is aborted on it.
    askAnew: (signal) => Promise.any(Array.from({ length: CONNECTIONS }, () => this.#ask(signal))),
  });

  constructor(options: ApiOptions) {
    const url = parseHubUrl(options.hubUrl);
    if (!options.token && !options.getToken) throw new TypeError("a client needs a token or a getToken function");
    this.hubUrl = url.origin;
    this.timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#options = options;
    this.#carry = options.fetch ? sendWith(options.fetch) : runtimeSend;
    this.#token = options.token ? checkToken(options.token) : undefined;
  }

  /** Calls a route under `/api/v1`, and answers its JSON. */
  request<T>(method: string, route: string, options: RequestOptions = {}): Promise<T> {
    return this.exchange(method, route, options, async (response) => {
      const text = await response.text();
      const answer = response.status === 204 ? {} : jsonOrText(text);
      if (typeof answer === "object") return answer as T;
      throw new HubError(...badAnswer(this.hubUrl, response.status));
    });
  }

  /** Calls a route under `/api/v1`. `read` takes a successful answer's body, within the deadline. */
  exchange<T>(
    method: string,
    route: string,
    options: RequestOptions,
    read: (response: Answer) => Promise<T>,
  ): Promise<T> {
    const { signal, repeatable = method === "GET" } = options;
    let mayRenew = this.#options.getToken !== undefined;
    let hasToken = false;
    const tryOnce = async (): Promise<T> => {
      hasToken = false;
      const token = this.#token ?? (await this.#renewToken());
      hasToken = true;
      try {
        return await this.#send(method, route, { ...options, repeatable }, token, read);
      } catch (error) {
        if (!(error instanceof HubError && refusesToken(error) && mayRenew)) throw error;
        mayRenew = false;
        // Another request may have renewed it already.
        if (this.#token === token) this.#token = undefined;
        return tryOnce();
      }
    };
    let tries = 0;
    const givesUp: RetryPolicy["givesUp"] = (error) => {
      const { code } = error;
      // A timeout counts for half of the tries, so that a silent hub is reported in bounded time.
      tries += code === "timeout" ? MAX_TRIES / 2 : 1;
      // A file that is stored twice does no harm, since only a prompt shows it.
      const isSafe = repeatable || (options.body instanceof Blob && fieldsOf(error).cause instanceof Silence);
      const isWorthIt = code === "rate_limited" || (isSafe && code !== "queue_full" && code !== "store_full");
      return tries >= MAX_TRIES || (options.triesOnce && code !== "rate_limited") || !hasToken || !isWorthIt;
    };
    return retrying(tryOnce, { signal, givesUp, maxDelayMs: MAX_RETRY_DELAY_MS });
  }

  /** Goes on with another credential. */
  useToken(token: string): void {
    this.#token = checkToken(token);
  }

  #renewToken(): Promise<string> {
    const ask = async (): Promise<string> => checkToken(await this.#options.getToken?.());
    const timeoutError = (): Error => this.#timeoutError("getToken");
    this.#nextToken ??= withDeadline({ ms: this.timeoutMs, timeoutError }, ask)
      .then((token) => {
        this.#token = token;
        return token;
      })
      .finally(() => {
        this.#nextToken = undefined;
      });
    return this.#nextToken;
  }

  async #send<T>(
    method: string,
    route: string,
    { body, query = {}, headers, signal, repeatable, heldMs, size = 0 }: RequestOptions,
    token: string,
    read: (response: Answer) => Promise<T>,
  ): Promise<T> {
    const url = new URL(this.hubUrl + API_PREFIX + route);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`);
    const isBlob = body instanceof Blob;
    const type = isBlob ? body.type || "application/octet-stream" : "application/json";
    const content = isBlob ? body : JSON.stringify(body);
    const init = {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        ...(body ? { "content-type": type } : {}),
        ...checkHeaders(headers),
      },
      body: content,
    };
    const { timeoutMs } = this;
    const bytes = isBlob ? body.size : new TextEncoder().encode(content as string | undefined).length;
    const expected = { name: `${method} ${url}`, timeoutMs, heldMs, bytes, isRepeatable: repeatable, signal };
    const send = async (): Promise<T> => {
      // These would be long in noticing a dead connection.
      const isPatient = !repeatable || heldMs !== undefined || bytes >= UPLOAD_BYTES;
      if (isPatient && Date.now() - this.#answeredAt > TRUSTED_MS) await this.#watch.reach(timeoutMs, signal);
      return this.#watch.run(expected, async (signal, progress) =>
        read(await this.#success(url, { ...init, signal }, bytes, progress)),
      );
    };
    const slots = bytes > LARGE_BYTES ? this.#uploads : size > LARGE_BYTES ? this.#downloads : undefined;
    try {
      return await (slots ? slots.run(send, signal) : send());
    } catch (cause) {
      signal?.throwIfAborted();
      if (cause instanceof HubError) throw cause;
      if (cause instanceof Silence && !cause.isOvertaken) throw this.#timeoutError(`the hub at ${this.hubUrl}`);
      throw new HubError(`cannot reach the hub at ${this.hubUrl} (${reasonOf(cause)})`, { code: UNREACHABLE, cause });
    }
  }

  /** The answer, if it is a success from the hub. */
  async #success(url: URL, init: Outgoing, bytes: number, progress: Progress): Promise<Answer> {
    const response = await this.#carry(url, init, progress);
    this.#answeredAt = Date.now();
    const announces = response.headers.get(FEATURES_HEADER) !== null;
    const describe = failureOf(response.status, announces, this.#hasAnnounced, bytes);
    this.#hasAnnounced ||= announces;
    if (!describe) return response;
    const answer = jsonOrText(await response.text());
    throw new HubError(...describe(this.hubUrl, response.status, answer, response.headers.get("retry-after")));
  }

  async #ask(signal: AbortSignal): Promise<void> {
    const init = { method: "GET", headers: {}, cache: "no-store", signal } as const;
    await (await this.#carry(new URL("/healthz", this.hubUrl), init)).text();
  }

  #timeoutError(what: string): HubError {
    return new HubError(`${what} did not answer in ${this.timeoutMs} ms`, { code: "timeout" });
  }
}

/** An address that has sent too many bad tokens gets a 429 in place of the 401. */
const refusesToken = ({ status, metadata }: HubError): boolean =>
  status === 401 || metadata?.replaces === "unauthenticated";

function checkToken(token: unknown): string {
  // The error of a header that cannot be sent would quote the secret.
  if (typeof token === "string" && /^[ -~]+$/.test(token.trim())) return token.trim();
  throw new TypeError("a token must be one line of ASCII text");
}

/** Or else a request that cannot be sent would count as a hub that cannot be reached. */
function checkHeaders(headers: Record<string, string> = {}): Record<string, string> {
  for (const [name, value] of Object.entries(headers)) {
    if (/[^\t -~\x80-\xff]/.test(value)) throw new TypeError(`the ${name} must be one line of Latin-1 text`);
  }
  return headers;
}

/** Node's `fetch` says only "fetch failed", and keeps the reason in `cause`. */
function reasonOf(error: unknown): string {
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  return messageOf(cause) || String((cause as { code?: string }).code);
}
