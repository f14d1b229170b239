// Teaches the parser where formulas are, so that it takes nothing in them for Markdown.

import type { MarkdownIt, StateBlock, StateInline } from "markdown-it";

const MAX_LINES = 100;

/** Each has the formula as its first group. Prices, shell variables and escaped brackets match none. */
const FORMULAS = [
  { isDisplay: true, pattern: /(?<!\$)\$\$(?!\$)([^`]+?)(?<!\$)\$\$(?![$\w]) *\n?/y },
  { isDisplay: true, pattern: /\\\[(?![\p{L}\d][\p{L}\d ,.]*\\\])((?:\\[^[`]|[^\\`])+?)\\\] *\n?/uy },
  { isDisplay: true, pattern: /(\\begin(\{[a-z]+\*?\})[^`]+?\\end\2) *\n?/y },
  { isDisplay: false, pattern: /\\\(((?:\\[^(`]|[^\\`])+?)\\\)/y },
  { isDisplay: false, pattern: /(?<![$\w])\$(?!\s)((?:\\.|[^\\$`\n])+)(?<!\s)\$(?![$\w{]|\([a-z]+[ )])/y },
  // These touch a word, as in `$n$th`, `3$\times$3` and `H$_2$O`.
  { isDisplay: false, pattern: /(?<![$\w])\$([^\s$`]+)\$(?=(?:st|nd|rd|th)\b)/y },
  { isDisplay: false, pattern: /(?<!\$)\$((?:\\[a-z]{2}|[\^_][{\d\\])[^\s$`]*)\$(?!\$)/iy },
  { isDisplay: false, pattern: /(?<![$\w]|\d )\$ (?=[^$\n]*[\\^_=*])([^$`\n]+) \$(?![$\w])/y },
];

/** A formula that is still being written. */
const UNFINISHED = /(?<=^|\n)(?:\$\$|\\\[) *\n.*/sy;

const CLOSED_SPANS = /(`+).*?\1|\$\$.*?\$\$|\\\[(?:\\[^[]|[^\\])*?\\\]|\\begin(\{[a-z]+\*?\}).*?\\end\2|\\\\/g;
const OPENER = /(?<!\$)\$\$(?!\$)|\\\[|\\begin\{[a-z]+\*?\}/;

/** A plugin of markdown-it. It gives tokens of the types `formula` and `display_formula`. */
export function formulas(parser: MarkdownIt): void {
  parser.inline.ruler.before("escape", "formula", readFormula);
  parser.block.ruler.before("lheading", "formula_lines", readFormulaLines, { alt: ["paragraph"] });
}

function readFormula(state: StateInline, isProbe: boolean): boolean {
  if (state.src[state.pos] !== "$" && state.src[state.pos] !== "\\") return false;
  function take(pattern: RegExp, type: string): boolean {
    pattern.lastIndex = state.pos;
    const match = pattern.exec(state.src);
    if (!match || pattern.lastIndex > state.posMax) return false;
    if (!isProbe) Object.assign(state.push(type, "", 0), { content: match[1] ?? match[0], markup: match[0].trim() });
    state.pos = pattern.lastIndex;
    return true;
  }
  return (
    FORMULAS.some(({ pattern, isDisplay }) => take(pattern, isDisplay ? "display_formula" : "formula")) ||
    take(UNFINISHED, "unfinished_formula")
  );
}

/** Keeps the lines of a formula in one paragraph, also those that look like a heading or a list. */
function readFormulaLines(state: StateBlock, from: number, limit: number, isProbe: boolean): boolean {
  const lineAt = (line: number): string => state.src.slice(state.bMarks[line], state.eMarks[line]);
  const first = lineAt(from);
  const opener = OPENER.test(first) && OPENER.exec(first.replace(CLOSED_SPANS, ""))?.[0];
  if (!opener) return false;
  const isAlone =
    state.src.slice((state.bMarks[from] ?? 0) + (state.tShift[from] ?? 0), state.eMarks[from]).trim() === opener;

  const closer = opener.replace("[", "]").replace("begin", "end");
  let firstBlank: number | undefined;
  let isClosed = false;
  let to = from + 1;
  for (; to < Math.min(limit, from + MAX_LINES) && !isClosed; to++) {
    if (state.isEmpty(to)) firstBlank ??= to;
    else if ((state.sCount[to] ?? 0) < state.blkIndent || (firstBlank && !isAlone) || lineAt(to).includes("`")) break;
    isClosed = lineAt(to).includes(closer);
  }
  if (!isClosed && !isAlone) return false;
  if (isProbe) return true;

  state.line = isClosed ? to : (firstBlank ?? to);
  state.push("paragraph_open", "p", 1).map = [from, state.line];
  state.push("inline", "", 0).content = state.getLines(from, state.line, state.blkIndent, false).trim();
  state.push("paragraph_close", "p", -1);
  return true;
}
