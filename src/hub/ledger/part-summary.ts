// A large part, cut down to what a closed card shows. The hub knows no part's shape, so it goes by size alone.

import { crc32 } from "node:zlib";
import type { PartSummary } from "../../protocol/abridged.js";
import { closingQuote, valueEnd } from "../../protocol/json-text.js";

/** A part up to this length is its own summary. */
export const SUMMARY_LENGTH = 1024;

/** By depth: the characters of a text, and the members of an object. Ids are at the top, and must not be cut. */
const TEXT_LENGTHS = [0, 256, 120, 80, 40];
const MEMBERS = [24, 12, 8, 4];
const ELEMENTS = 3;

/** A part's JSON text if it is short, and else that of its `PartSummary`. */
export function summarizePart(json: string, index: number): string {
  if (json.length <= SUMMARY_LENGTH) return json;
  const omitted: PartSummary["omitted"] = { index, bytes: Buffer.byteLength(json), checksum: crc32(json) };
  const summary = json.startsWith("{") ? new Shortener(json).value(0) : {};
  return JSON.stringify({ ...(summary as object), omitted });
}

/** Reads valid JSON in one pass, and skips what it leaves out: parsing a large part would stall the hub. */
class Shortener {
  private at = 0;
  /** Once this is used up, only the members at the top are still read. */
  private room = SUMMARY_LENGTH / 2;

  constructor(private readonly json: string) {}

  value(depth: number): unknown {
    const first = this.peek();
    if (first === '"') return this.text(TEXT_LENGTHS[depth] ?? 0);
    if (first === "{" || first === "[") return this.collection(depth, first === "[");
    const start = this.at;
    this.at = valueEnd(this.json, start);
    return JSON.parse(this.json.slice(start, this.at));
  }

  private collection(depth: number, isArray: boolean): unknown {
    const limit = Math.min(MEMBERS[depth] ?? 0, isArray ? ELEMENTS : Infinity);
    const entries: [string, unknown][] = [];
    // Each round starts at the opening bracket or at a comma.
    while (this.peek() !== "}" && this.peek() !== "]") {
      this.at++;
      if (entries.length >= limit || (depth > 0 && this.room <= 0)) this.at = valueEnd(this.json, this.at);
      else if (this.peek() !== "}" && this.peek() !== "]")
        entries.push([isArray ? "" : this.name(), this.value(depth + 1)]);
    }
    this.at++;
    return isArray ? entries.map(([, value]) => value) : Object.fromEntries(entries);
  }

  private name(): string {
    const name = this.text(64);
    this.peek();
    this.at++;
    return name;
  }

  private text(length: number): string {
    const start = this.at + 1;
    const end = closingQuote(this.json, this.at);
    this.at = end + 1;
    // A character takes at most six in JSON, and the cut must not fall inside an escape.
    const [head] = /^(?:[^\\]|\\u.{4}|\\[^u])*/.exec(
      this.json.slice(start, Math.min(end, start + 6 * (length + 2))),
    ) as [string];
    const text: string = JSON.parse(`"${head}"`);
    this.room -= Math.min(text.length, length) + 4;
    return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
  }

  private peek(): string | undefined {
    while (this.json[this.at] === " " || this.json[this.at] === "\t") this.at++;
    return this.json[this.at];
  }
}
