// The one place where requests leave the SDK. They go to one origin, time out, and follow no redirect.

import { badAnswer, failureOf, fieldsOf, jsonOrText, parseHubUrl, UNREACHABLE } from "../../net/request-error.js";
import { messageOf } from "../../protocol/errors.js";
import { FEATURES_HEADER } from "../../protocol/runtime-api.js";
import { HarnessProtocolError } from "./errors.js";
import { type Answer, type Call, fetchTransport, nodeTransport, type Transport } from "./transports.js";

export class Endpoint {
  readonly #base: string;
  readonly #origin: string;
  readonly #send: Transport;
  readonly #mayOpenSockets: boolean;
  /** The additions that the server announced in its last successful answer. */
  features: ReadonlySet<string> = new Set();

  constructor(baseUrl: string, fetchImpl?: typeof fetch) {
    const url = parseHubUrl(baseUrl);
    this.#origin = url.origin;
    this.#base = url.origin + url.pathname.replace(/\/+$/, "");
    this.#send = fetchImpl ? fetchTransport(fetchImpl) : nodeTransport(url);
    this.#mayOpenSockets = !fetchImpl;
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
    return (await this.#exchange(call)).bytes;
  }

  /** The JSON object of a successful answer, and its text. */
  async jsonWithText(call: Call): Promise<{ value: unknown; text: string }> {
    const { status, bytes } = await this.#exchange(call);
    const text = bytes.toString();
    const value = jsonOrText(text);
    if (typeof value === "object") return { value, text };
    throw new HarnessProtocolError(...badAnswer(`${call.method} ${this.urlOf(call.path)}`, status, text));
  }

  async json(call: Call): Promise<unknown> {
    return (await this.jsonWithText(call)).value;
  }

  async #exchange(call: Call): Promise<Answer> {
    const url = this.urlOf(call.path);
    call.signal?.throwIfAborted();
    if (call.body !== undefined) call.headers["content-type"] = "application/json";
    const answer = await this.#send(url, call).catch((cause: unknown) => {
      call.signal?.throwIfAborted();
      throw this.#unanswered(cause);
    });
    const { status } = answer;
    const announced = answer.header(FEATURES_HEADER);
    const describe = failureOf(status, announced !== undefined, this.features.size > 0);
    if (describe) {
      const body = jsonOrText(answer.bytes.toString());
      throw new HarnessProtocolError(...describe(`${call.method} ${url}`, status, body, answer.header("retry-after")));
    }
    this.features = new Set(announced?.match(/[^\s,]+/g));
    return answer;
  }

  #unanswered(cause: unknown): Error {
    const { code } = fieldsOf(cause);
    if (code === "ERR_INVALID_CHAR") return new TypeError(`the request is not valid: ${messageOf(cause)}`, { cause });
    const reason = messageOf(cause).trim() || code;
    const message = `cannot reach the hub at ${this.#base} (${reason}); check the URL, and that the hub is running`;
    return new HarnessProtocolError(message, { code: UNREACHABLE, cause });
  }
}
