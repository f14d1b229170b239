import type { SearchResult } from "../../protocol/inbox.js";
import { type Token, tokensOf } from "./tokens.js";

const BEFORE = 40;
const LENGTH = 180;

/**
 * The text around the first match, if it has every word. A word of several tokens, such as `invoice.txt` or `舞蹈`,
 * needs them in a row, which the index cannot tell.
 */
export function snippetOf(text: string, words: Token[][]): Pick<SearchResult, "snippet" | "matches"> | undefined {
  const tokens = tokensOf(text);
  const placesOf = new Map(words.map(([first]) => [first?.term, [] as number[]]));
  for (const [at, { term }] of tokens.entries()) placesOf.get(term)?.push(at);
  const distinct = new Map(words.map((word) => [word.map(({ term }) => term).join(" "), word]));
  const found = [...distinct.values()].map((word) =>
    (placesOf.get(word[0]?.term) ?? [])
      .filter((at) => word.every(({ term }, step) => tokens[at + step]?.term === term))
      .map((at) => ({ start: (tokens[at] as Token).start, end: (tokens[at + word.length - 1] as Token).end })),
  );
  if (found.some((places) => places.length === 0)) return undefined;
  const places = found.flat().sort((a, b) => a.start - b.start || b.end - a.end);
  const first = places[0] as { start: number; end: number };
  // It begins and ends at a token, so that no word and no surrogate pair is cut.
  const from = first.start <= BEFORE ? 0 : (tokens.find(({ start }) => start >= first.start - BEFORE) as Token).start;
  const limit = Math.max(from + LENGTH, first.end);
  const to = text.length <= limit ? text.length : (tokens.findLast(({ end }) => end <= limit) as Token).end;
  const lead = from > 0 ? "…" : "";
  const matches: SearchResult["matches"] = [];
  for (const { start, end } of places) {
    const match = { start: lead.length + start - from, end: lead.length + end - from };
    if (end <= to && match.start >= (matches.at(-1)?.end ?? 0)) matches.push(match);
  }
  return { snippet: lead + text.slice(from, to) + (to < text.length ? "…" : ""), matches };
}
