// Data of the app's own, which the hub carries and never reads: a token's claims, for example.

import { jsonExcess } from "./json-text.js";

/** An object of JSON values. */
export type JsonObject = Record<string, unknown>;

/** Levels of arrays and objects, counting the object itself. */
const MAX_DEPTH = 32;

/** Why a parsed value cannot be carried as app data, if it cannot. The answer holds nothing of the value. */
export function appDataProblem(value: unknown, maxBytes: number): string | undefined {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return "must be a JSON object";
  const text = JSON.stringify(value);
  const { length } = new TextEncoder().encode(text);
  if (length > maxBytes) return `may hold ${maxBytes} bytes of JSON, and has ${length}`;
  return jsonExcess(text, MAX_DEPTH, Infinity) && `may nest ${MAX_DEPTH} levels deep`;
}
