// The reference's ports carry parts as values, where the writer holds JSON text.

import { isDeepStrictEqual } from "node:util";
import { partJson } from "../replies/reply-writer.js";

/** A stored part that holds a number with more digits than JavaScript keeps. */
class ExactPart {
  constructor(readonly json: string) {}

  toJSON(): unknown {
    return JSON.parse(this.json);
  }
}

export function partValue(json: string): unknown {
  const value: unknown = JSON.parse(json);
  return isSameJson(json, JSON.stringify(value)) ? value : new ExactPart(json);
}

export const partText = (value: unknown): string => (value instanceof ExactPart ? value.json : partJson(value));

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
