// The URLs of PostgreSQL and Redis hold passwords, so no message ever repeats one.

import { messageOf, Refusal } from "../protocol/errors.js";

export interface ServiceUrl {
  /** In its normal form. Given the text as typed, ioredis speaks no TLS to `REDISS://`, and pg misreads a space. */
  href: string;
  /** The part that is safe to show. */
  address: string;
}

const BROKEN_ESCAPE = /%(?![\da-f]{2})/i;

/** Checks a server's URL. */
export function serviceUrlOf(text: string, flag: string, schemes: [string, string]): ServiceUrl {
  const url = URL.canParse(text) && !BROKEN_ESCAPE.test(text) ? new URL(text) : undefined;
  // A stray `@` means that a `/`, `?` or `#` cut the password short, and its pieces now pass for a host and a path.
  if (!url || !schemes.includes(url.protocol.slice(0, -1)) || (url.pathname + url.search + url.hash).includes("@")) {
    throw new Error(
      `${flag} must look like ${schemes[0]}://user:password@host:port, with special characters percent-encoded`,
    );
  }
  return { href: url.href, address: (url.host || "localhost") + url.pathname };
}

/** The first cause of a failure. Node gives no message of its own when a name has several addresses. */
export function reasonOf(error: unknown): string {
  if (error instanceof Refusal && error.cause) return reasonOf(error.cause);
  return error instanceof AggregateError ? error.errors.map(messageOf).join(", ") : messageOf(error);
}
