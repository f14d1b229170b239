// What a failed request means, for agents and apps alike: who answered, and whether another try may succeed.

import { isTransientStatus } from "../protocol/errors.js";

/** The code of a request that got no answer. */
export const UNREACHABLE = "unreachable";

/** The code of an answer that is not a hub's, such as the error page of a proxy, a tunnel or a captive portal. */
export const BAD_ANSWER = "bad_answer";

/** A nonce is new at each try, so a used one means that the network has doubled the request. */
const TRANSIENT_CODES = [UNREACHABLE, "timeout", BAD_ANSWER, "nonce_reused"];

/** No proxy has a limit below this. */
const MIN_REFUSED_BYTES = 8 * 1024;

/** What is known of a failed request besides its message. */
export interface RequestFailure extends ErrorOptions {
  status?: number;
  body?: unknown;
  code?: string;
  metadata?: Record<string, string>;
  retryAfterMs?: number;
}

/** A request that was refused, answered wrongly or not answered. */
export class RequestError extends Error {
  /** The HTTP status, if there was an answer. */
  readonly status?: number;
  /** The answer: parsed if it was JSON, and otherwise its text. */
  readonly body?: unknown;
  /** The hub's stable error code; or `unreachable`, `timeout` or `bad_answer` when no hub has answered. */
  readonly code?: string;
  readonly metadata?: Record<string, string>;
  /** How long the hub asked its caller to wait. */
  readonly retryAfterMs?: number;

  constructor(message: string, failure: RequestFailure = {}) {
    super(message, failure);
    this.status = failure.status;
    this.body = failure.body;
    this.code = failure.code;
    this.metadata = failure.metadata;
    this.retryAfterMs = failure.retryAfterMs;
  }
}

/** Whether the same request may succeed later. Only the hub's own answer says no, or a proxy's limit on size. */
export function isTransient(error: unknown): error is RequestError {
  if (!(error instanceof RequestError)) return false;
  return TRANSIENT_CODES.includes(error.code ?? "") || isTransientStatus(error.status ?? 0);
}

/** The members of a JSON object, or none for any other value. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}

export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The arguments of an error's constructor. */
type Failure = [message: string, failure: RequestFailure & { code: string }];

/** Describes an answer that no hub gave. `what` names the request. */
export function badAnswer(what: string, status: number, body?: unknown): Failure {
  let advice = "but not as a hub does; check that this is the hub's URL, and that the hub is running";
  if (status >= 300 && status < 400) advice = "and redirects are not followed; use the hub's final URL";
  if (status === 407)
    advice = "so a proxy wants a user and a password; put them in its URL in HTTPS_PROXY or HTTP_PROXY";
  return [`${what} answered HTTP ${status}, ${advice}`, { code: BAD_ANSWER, status, body }];
}

/** Describes an answer that is not a success. A hub's has an `error` with a code and a message. */
export function refusal(what: string, status: number, body: unknown, retryAfter?: string | null): Failure {
  const { code, message, metadata } = fieldsOf(fieldsOf(body).error);
  if (typeof code !== "string" || typeof message !== "string") return badAnswer(what, status, body);
  const retryAfterMs = Number(retryAfter) * 1000 || undefined;
  return [message, { code, status, body, metadata: metadata as RequestFailure["metadata"], retryAfterMs }];
}

function tooLargeForProxy(what: string, status: number, body?: unknown): Failure {
  return [
    `${what} answered HTTP ${status}; raise the limit on a request's size in the proxy before the hub`,
    { code: "too_large", status, body },
  ];
}

/**
 * How to describe an answer, unless it is a success from the hub. A Waggle hub announces its additions in every answer,
 * so once a server has done that, an answer without them comes from something in its place. That is believed
 * only if it refuses a request as too large, and `sentBytes` could be.
 */
export function failureOf(
  status: number,
  announces: boolean,
  hasAnnounced: boolean,
  sentBytes: number,
): typeof refusal | undefined {
  if (status === 413 && !announces && sentBytes >= MIN_REFUSED_BYTES) return tooLargeForProxy;
  if (hasAnnounced && !announces) return badAnswer;
  return status >= 200 && status < 300 ? undefined : refusal;
}

/** Parses the URL of a hub. */
export function parseHubUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new TypeError(`${JSON.stringify(text)} is not a hub's URL; it must start with http:// or https://`);
}
