// Parts travel as JSON text: that is a snapshot of the caller's value, and it keeps every digit of a stored one.

import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../protocol/errors.js";
import { jsonElements, jsonMember } from "../../protocol/json-text.js";

export function partJson(part: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(part);
  } catch (cause) {
    throw new TypeError(`a part must be JSON data: ${messageOf(cause)}`, { cause });
  }
  if (json === undefined) throw new TypeError(`a part must be JSON data, not ${typeof part}`);
  return json;
}

/** The parts in a row's JSON. */
export function partsIn(rowText: string): string[] {
  const parts = rowText.includes('"parts"') ? jsonMember(rowText, "parts") : undefined;
  return parts ? jsonElements(parts) : [];
}

// A port is given parts as values, in which a number may have lost digits. The text stays beside the array.
const sources = new WeakMap<readonly unknown[], readonly string[]>();

/** A copy of `values` for which `partJsonAt` answers `texts`. */
export function partsWithSource(values: readonly unknown[], texts: readonly string[]): readonly unknown[] {
  const parts = values.slice();
  sources.set(parts, texts.slice());
  return parts;
}

export const partJsonAt = (parts: readonly unknown[], index: number): string =>
  sources.get(parts)?.[index] ?? partJson(parts[index]);

/** Whether two JSON texts hold one value. Every digit counts; the order of keys and a number's spelling do not. */
export function isSameJson(a: string, b: string): boolean {
  return a === b || isDeepStrictEqual(parseExactly(a), parseExactly(b));
}

/** Parses with each number as a string that starts with `n`, and each real string starting with `s`. */
function parseExactly(json: string): unknown {
  let inString = false;
  return JSON.parse(
    json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
      if (token !== '"') return inString ? token : `"n${normalNumber(token)}"`;
      inString = !inString;
      return inString ? '"s' : token;
    }),
  );
}

function normalNumber(token: string): string {
  const [, sign, whole, fraction = "", exponent = "0"] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(token) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  if (end === 0) return "0";
  return `${sign}${digits.slice(0, end)}e${BigInt(exponent) + BigInt(digits.length - end - fraction.length)}`;
}
