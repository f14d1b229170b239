// The URLs of PostgreSQL and Redis hold passwords, so no message ever repeats one.

import { messageOf, Refusal } from "../protocol/errors.js";

/** Checks a server's URL, and gives the part of it that is safe to show. */
export function addressOf(text: string, flag: string, schemes: [string, string]): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // A stray `@` means that a `/`, `?` or `#` cut the password short, and its pieces now pass for a host and a path.
  if (!url || !schemes.includes(url.protocol.slice(0, -1)) || (url.pathname + url.search + url.hash).includes("@")) {
    throw new Error(
      `${flag} must look like ${schemes[0]}://user:password@host:port, with special characters percent-encoded`,
    );
  }
  return (url.host || "localhost") + url.pathname;
}

/** The first cause of a failure. Node gives no message of its own when a name has several addresses. */
export function reasonOf(error: unknown): string {
  if (error instanceof Refusal && error.cause) return reasonOf(error.cause);
  return error instanceof AggregateError ? error.errors.map(messageOf).join(", ") : messageOf(error);
}
