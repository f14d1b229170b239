// The one place where requests leave the SDK. They go to one origin, time out, and follow no redirect.

import { messageOf } from "../../protocol/errors.js";
import { FEATURES_HEADER } from "../../protocol/runtime-api.js";
import { fieldsOf, HarnessProtocolError, refusalError, UNREACHABLE } from "./errors.js";
import { type Answer, type Call, fetchTransport, type Transport, undiciTransport } from "./transports.js";

export class Endpoint {
  readonly #base: string;
  readonly #origin: string;
  readonly #send: Transport;
  readonly #mayOpenSockets: boolean;
  #announced = "";
  #features: ReadonlySet<string> = new Set();

  constructor(baseUrl: string, fetchImpl?: typeof fetch) {
    const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
    if (url?.protocol !== "http:" && url?.protocol !== "https:") {
      throw new TypeError(`the hub's URL must start with http:// or https://, and ${JSON.stringify(baseUrl)} does not`);
    }
    this.#origin = url.origin;
    this.#base = url.origin + url.pathname.replace(/\/+$/, "");
    this.#send = fetchImpl ? fetchTransport(fetchImpl) : undiciTransport(url.origin);
    this.#mayOpenSockets = !fetchImpl;
  }

  /** The additions that the server announced in its last successful answer. */
  get features(): ReadonlySet<string> {
    return this.#features;
  }

  /** Resolves a path, or a whole URL of this origin. */
  urlOf(path: string): string {
    if (/\/(\.|%2e){1,2}([/?]|$)/i.test(path)) throw new TypeError(`"." and ".." cannot stand in a request's path`);
    if (/^\/(?![/\\])/.test(path)) return this.#base + path;
    const url = URL.canParse(path) ? new URL(path) : undefined;
    if (url?.origin === this.#origin) return url.origin + url.pathname + url.search;
    throw new HarnessProtocolError(`credentials go only to ${this.#origin}, and ${JSON.stringify(path)} is not there`);
  }

  /** A socket's URL, unless everything must go through the `fetch` that was given. */
  socketUrlOf(path: string): string | undefined {
    return this.#mayOpenSockets ? this.urlOf(path).replace(/^http/, "ws") : undefined;
  }

  /** The bytes of a successful answer. Anything else is a `HarnessProtocolError`, or the signal's reason. */
  async bytes(call: Call): Promise<Buffer> {
    const url = this.urlOf(call.path);
    call.signal?.throwIfAborted();
    if (call.body !== undefined) call.headers["content-type"] = "application/json";
    let answer: Answer;
    try {
      answer = await this.#send(url, call);
    } catch (cause) {
      call.signal?.throwIfAborted();
      throw this.#unanswered(cause);
    }
    if (answer.status < 200 || answer.status >= 300) {
      const retryAfterMs = Number(answer.header("retry-after")) * 1000 || undefined;
      throw refusalError(`${call.method} ${url}`, answer.status, jsonOrText(answer.bytes.toString()), retryAfterMs);
    }
    this.#learn(answer.header(FEATURES_HEADER) ?? "");
    return answer.bytes;
  }

  async json(call: Call): Promise<unknown> {
    return parseAnswer(`${call.method} ${this.urlOf(call.path)}`, (await this.bytes(call)).toString());
  }

  #learn(announced: string): void {
    if (announced === this.#announced) return;
    this.#announced = announced;
    this.#features = new Set(announced.match(/[^\s,]+/g));
  }

  #unanswered(cause: unknown): Error {
    const { code } = fieldsOf(cause);
    if (code === "UND_ERR_INVALID_ARG")
      return new TypeError(`the request is not valid: ${messageOf(cause)}`, { cause });
    const reason = messageOf(cause).trim() || code;
    const message = `cannot reach the hub at ${this.#base} (${reason}); check the URL, and that the hub is running`;
    return new HarnessProtocolError(message, { code: UNREACHABLE, cause });
  }
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function parseAnswer(what: string, text: string): unknown {
  const body = jsonOrText(text);
  if (typeof body === "object") return body;
  throw new HarnessProtocolError(`${what} did not answer with a JSON object; check that this is the hub's URL`, {
    body,
  });
}
