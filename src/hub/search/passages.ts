// What of a message can be found, in pieces that are quick to index, to check and to delete.

import { sha256 } from "../ids.js";
import type { StoredPart } from "../ledger/spill.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { TextReader } from "../storage/long-text.js";
import type { Session } from "../storage/store.js";
import { termsOf, tokensOf } from "./tokens.js";

/** Of a longer message, only the start can be found. Its index would hold up other writes. */
const INDEXED_BYTES = 1024 * 1024;

/** In bytes, since a script whose characters take three has about that many more terms. */
const PASSAGE_BYTES = 16 * 1024;
/** So that a word which one passage cuts is whole in the next. */
const OVERLAP = 256;

/** Narrows a user's search within the index. No token holds its first character. */
export const ownerTerm = (ownerId: string): string => `§${sha256(ownerId).slice(0, 16)}`;

export const termsColumn = (text: string, ownerId: string): string =>
  [ownerTerm(ownerId), ...termsOf(tokensOf(text))].join(" ");

const room = new Uint8Array(PASSAGE_BYTES);

export function passagesOf(whole: string): string[] {
  // PostgreSQL's `text` refuses NUL.
  const text = whole.replace(/[\s\p{Cc}]+/gu, " ").trim();
  const passages: string[] = [];
  for (let start = 0; start < text.length && (start === 0 || start + OVERLAP < text.length); ) {
    const { read } = new TextEncoder().encodeInto(text.slice(start), room);
    passages.push(text.slice(start, start + read + OVERLAP).toWellFormed());
    start += read;
  }
  return passages;
}

async function toolTitleOf(reader: TextReader, part: StoredPart): Promise<string | undefined> {
  const json = typeof part === "string" ? part : (part.summary ?? (await reader.string([part])));
  if (!json.includes('"tool_use"')) return undefined;
  const { type, title, command, path, name } = Object(JSON.parse(json));
  const words = [title ?? name, command, path].filter((value) => typeof value === "string");
  return type === "tool_use" ? [...new Set(words)].join(" ") : undefined;
}

/** Its body, and then the titles of its tool calls. */
export async function searchableText(session: Session, { body, parts }: StoredMessage): Promise<string> {
  const reader = new TextReader(session);
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of reader.chunks(body)) {
    bytes += chunk.length;
    chunks.push(chunk);
    if (bytes >= INDEXED_BYTES) break;
  }
  let text = Buffer.concat(chunks, Math.min(bytes, INDEXED_BYTES)).toString();
  for (const part of parts) {
    if (text.length >= INDEXED_BYTES) break;
    const title = await toolTitleOf(reader, part);
    if (title) text += ` · ${title}`;
  }
  return text.replace(/^ · /, "").slice(0, INDEXED_BYTES);
}
