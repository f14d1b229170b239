import { isTransientStatus } from "../../protocol/errors.js";

/** What is known of a failed call besides its message. */
export interface HarnessProtocolErrorOptions extends ErrorOptions {
  status?: number;
  body?: unknown;
  code?: string;
  retryAfterMs?: number;
}

/** A call that the server refused, answered wrongly or did not answer. */
export class HarnessProtocolError extends Error {
  override readonly name = "HarnessProtocolError";
  /** The HTTP status, if there was an answer. */
  readonly status?: number;
  /** The answer: parsed if it was JSON, and otherwise its text. */
  readonly body?: unknown;
  /** The server's stable error code, or `unreachable` if there was no answer. */
  readonly code?: string;
  /** How long the server asked its caller to wait. */
  readonly retryAfterMs?: number;

  constructor(message: string, options: HarnessProtocolErrorOptions = {}) {
    super(message, options);
    this.status = options.status;
    this.body = options.body;
    this.code = options.code;
    this.retryAfterMs = options.retryAfterMs;
  }
}

export const UNREACHABLE = "unreachable";

export function hasCode(error: unknown, ...codes: string[]): error is HarnessProtocolError {
  return error instanceof HarnessProtocolError && codes.includes(error.code ?? "");
}

/** Whether the same call may succeed later. A nonce is new at each try, so a used one means a duplicated request. */
export function isTransient(error: unknown): error is HarnessProtocolError {
  if (!(error instanceof HarnessProtocolError)) return false;
  return error.code === UNREACHABLE || error.code === "nonce_reused" || isTransientStatus(error.status ?? 0);
}

/** The members of a JSON object, or none for any other value. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}

/** The error for an answer that is not a success. `what` names the call. */
export function refusalError(what: string, status: number, body: unknown, retryAfterMs?: number): HarnessProtocolError {
  const { code, message } = fieldsOf(fieldsOf(body).error);
  const text = typeof message === "string" ? message : `${what} answered ${status}${hintFor(status)}`;
  return new HarnessProtocolError(text, {
    status,
    body,
    retryAfterMs,
    code: typeof code === "string" ? code : undefined,
  });
}

function hintFor(status: number): string {
  if (status >= 300 && status < 400) return ", and redirects are not followed; use the hub's final URL";
  return isTransientStatus(status) ? "" : "; check that this is the hub's URL";
}

/** The named members of an answer, each of which must be a string that is not empty. */
export function requireStrings<Name extends string>(what: string, body: unknown, names: Name[]): Record<Name, string> {
  const fields = fieldsOf(body);
  const missing = names.find((name) => typeof fields[name] !== "string" || fields[name] === "");
  if (missing) throw incomplete(what, missing);
  return fields as Record<Name, string>;
}

/** It carries no `body`, since what did arrive may hold a credential. */
export const incomplete = (what: string, missing: string): HarnessProtocolError =>
  new HarnessProtocolError(`${what} is incomplete: it has no valid ${missing}`);
