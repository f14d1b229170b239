import { hash, randomBytes, randomUUID } from "node:crypto";

/** The SHA-256 of text or bytes, in hex. */
export const sha256 = (data: string | Uint8Array): string => hash("sha256", data);

/** An id with 80 random bits, or one that the same `seed` always gives again. */
export const newId = (prefix: string, seed: string = randomUUID()): string => `${prefix}_${sha256(seed).slice(0, 20)}`;

/** A secret with 256 random bits. */
export const newSecret = (prefix: string): string => `${prefix}_${randomBytes(32).toString("base64url")}`;

/** A time in RFC 3339, as every answer and event writes it. */
export const isoTime = (ms: number): string => new Date(ms).toISOString();
