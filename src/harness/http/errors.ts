import { fieldsOf, RequestError, type RequestFailure } from "../../net/request-error.js";

/** What is known of a failed call besides its message. */
export type HarnessProtocolErrorOptions = RequestFailure;

/** A call that the server refused, answered wrongly or did not answer. */
export class HarnessProtocolError extends RequestError {
  override readonly name = "HarnessProtocolError";
}

export function hasCode(error: unknown, ...codes: string[]): error is HarnessProtocolError {
  return error instanceof HarnessProtocolError && codes.includes(error.code ?? "");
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
