// Cuts text into what the index knows, the same for both databases. What is stored depends on it, so a change here
// needs a new format that indexes everything again.

/** These scripts put no spaces between words or, in Korean, before their endings. Each character is a token. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const TOKEN = new RegExp(
  String.raw`([[${UNSPACED}]&&[\p{L}\p{N}]]\p{M}*)|\p{ExtPict}|[[\p{L}\p{N}]--[${UNSPACED}]][[\p{L}\p{N}\p{M}]--[[${UNSPACED}]--\p{M}]]*`,
  "gv",
);

/** A longer word, such as base64, is known by its start. */
const TERM_LENGTH = 64;

export interface Token {
  /** Without letter case and accents. */
  term: string;
  start: number;
  end: number;
  isUnspaced: boolean;
}

function fold(word: string): string {
  if (/^\w+$/.test(word)) return word.toLowerCase();
  // Through upper case, so that ß equals ss. Only what is left of letters, digits and pictures can be in a term.
  const plain = word.normalize("NFKD").replace(/[\u0300-\u036f]|[^\p{L}\p{N}\p{M}\p{ExtPict}]/gu, "");
  return plain.toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ").normalize().toWellFormed();
}

export function tokensOf(text: string): Token[] {
  const tokens: Token[] = [];
  for (const { 0: word, 1: unspaced, index: start } of text.matchAll(TOKEN)) {
    const term = fold(word.slice(0, TERM_LENGTH));
    if (term) tokens.push({ term, start, end: start + word.length, isUnspaced: unspaced !== undefined });
  }
  return tokens;
}

/** Each token's term, and one for each pair of unspaced neighbours, since single characters narrow a search too little. */
export function termsOf(tokens: Token[]): Set<string> {
  const terms = new Set<string>();
  for (const [at, token] of tokens.entries()) {
    const next = tokens[at + 1];
    terms.add(token.term);
    if (token.isUnspaced && next?.isUnspaced && next.start === token.end) terms.add(token.term + next.term);
  }
  return terms;
}
