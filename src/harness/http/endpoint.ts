// The one place where requests leave the SDK. They go to one origin, time out, and follow no redirect.

import { throughProxy } from "../../net/node/proxy.js";
import { badAnswer, failureOf, fieldsOf, jsonOrText, parseHubUrl, UNREACHABLE } from "../../net/request-error.js";
import { SilenceWatch } from "../../net/silence-watch.js";
import { Slots } from "../../net/slots.js";
import { messageOf } from "../../protocol/errors.js";
import { FEATURES_HEADER } from "../../protocol/runtime-api.js";
import { dropDeadSockets } from "../sockets/dead-sockets.js";
import { HarnessProtocolError } from "./errors.js";
import {
  type Answer,
  type Call,
  fetchTransport,
  nodeTransport,
  REQUEST_TIMEOUT_MS,
  type Transport,
} from "./transports.js";

/** Thousands of replies may start or end together. Requests beyond this many wait, but a long poll never does. */
const MAX_REQUESTS = 128;

export class Endpoint {
  readonly #base: string;
  readonly #origin: string;
  readonly #transport: Transport;
  readonly #slots = new Slots(MAX_REQUESTS);
  readonly #mayOpenSockets: boolean;
  readonly #through: string;
  readonly watch: SilenceWatch;
  /** The additions that the server announced in its last successful answer. */
  features: ReadonlySet<string> = new Set();

  constructor(baseUrl: string, fetchImpl?: typeof fetch) {
    const url = parseHubUrl(baseUrl);
    this.#origin = url.origin;
    this.#base = url.origin + url.pathname.replace(/\/+$/, "");
    const transport = fetchImpl ? fetchTransport(fetchImpl) : nodeTransport(url);
    this.#transport = transport;
    this.#mayOpenSockets = !fetchImpl;
    this.#through = fetchImpl ? "" : throughProxy(url);
    const ask = (signal: AbortSignal): Promise<Answer> =>
      transport.send(`${this.#base}/healthz`, { method: "GET", headers: {}, signal }, { sent() {}, heard() {} });
    this.watch = new SilenceWatch({
      ask,
      askAnew(signal) {
        transport.closeIdle?.();
        return ask(signal);
      },
      onDead: () => dropDeadSockets(url.host),
    });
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

  #send(url: string, call: Call, bytes: number): Promise<Answer> {
    const { method, heldMs, isRepeatable, signal, timeoutMs = REQUEST_TIMEOUT_MS } = call;
    const expected = { name: `${method} ${call.path}`, timeoutMs, heldMs, bytes, isRepeatable, signal };
    const send = (): Promise<Answer> =>
      this.watch.run(expected, (signal, progress) => this.#transport.send(url, { ...call, signal }, progress));
    return heldMs ? send() : this.#slots.run(send, signal);
  }

  async #exchange(call: Call): Promise<Answer> {
    const url = this.urlOf(call.path);
    call.signal?.throwIfAborted();
    if (call.body !== undefined) call.headers["content-type"] = "application/json";
    const bytes = Buffer.byteLength(call.body ?? "");
    const answer = await this.#send(url, call, bytes).catch((cause: unknown) => {
      call.signal?.throwIfAborted();
      throw this.#unanswered(cause);
    });
    const { status } = answer;
    const announced = answer.header(FEATURES_HEADER);
    const describe = failureOf(status, announced !== undefined, this.features.size > 0, bytes);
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
    const message = `cannot reach the hub at ${this.#base}${this.#through} (${reason}); check the URL, and that the hub is running`;
    return new HarnessProtocolError(message, { code: UNREACHABLE, cause });
  }
}
