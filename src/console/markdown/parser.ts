// The Markdown that the console reads: CommonMark with GitHub's additions, changed where it would alter what agents write.

import MarkdownIt, { type StateInline } from "markdown-it";
import cjkFriendly from "markdown-it-cjk-friendly";
import footnotes from "markdown-it-footnote";
import { formulas } from "./formula-rules.js";

/** Only its tokens are used. It never makes HTML. */
export const parser = new MarkdownIt({ html: true, linkify: true }).use(cjkFriendly).use(footnotes).use(formulas);

// A footnote stays where it was written, and is referred to by its own label.
parser.disable(["footnote_tail", "footnote_inline"]);
parser.inline.ruler.at("footnote_ref", readFootnoteMark);

// `SafeLink` decides what becomes a link, and shows any other address as it was written.
parser.validateLink = () => true;
parser.normalizeLink = (address) => address;

function matchAt(sticky: RegExp, text: string, at: number): RegExpExecArray | null {
  sticky.lastIndex = at;
  return sticky.exec(text);
}

const FOOTNOTE_MARK = /\[\^([^\s\]]+)\]/y;

/** Without a footnote of that label it is text, such as a class in a regular expression. */
function readFootnoteMark(state: StateInline, isProbe: boolean): boolean {
  const label = matchAt(FOOTNOTE_MARK, state.src, state.pos)?.[1];
  if (!label || !(state.env.footnoteSections as Map<string, number> | undefined)?.has(label)) return false;
  if (!isProbe) state.push("footnote_mark", "", 0).content = label;
  state.pos = FOOTNOTE_MARK.lastIndex;
  return true;
}

const ARITHMETIC = /(?<=[a-z\d])\*(?=[a-z\d])|(?<=\d)(?:\*\*|~~)(?=\d)/iy;

/** A name such as `__init__.py`, by what stands around it or because it is well known. */
const DUNDER_NAME = /(?<=[/.])__[a-z\d_]+__|__[a-z\d_]+__(?=[/(]|\.[a-z])|__(?:init|main|name|pycache|proto)__/y;

// The signs in `2*3*4`, `3~~5` and `__init__.py` mark nothing up.
parser.inline.State = class extends parser.inline.State {
  override scanDelims(start: number, canSplitWord: boolean): ReturnType<StateInline["scanDelims"]> {
    const run = super.scanDelims(start, canSplitWord);
    const isText = matchAt(ARITHMETIC, this.src, start) || matchAt(DUNDER_NAME, this.src, start);
    return isText ? { ...run, can_open: false, can_close: false } : run;
  }
};

/** A backslash in `C:\Users\me\.ssh`, or the two that start `\\server\share`. A path with doubled ones is escaped. */
const PATH_BACKSLASH = /(?<=\b[A-Z]:(?:\\[^\s\\]{1,80}){0,20})\\(?![\s\\])|(?<!\S)\\\\(?=[\w.-]+\\\w)/y;

parser.inline.ruler.before("escape", "path_backslash", (state, isProbe) => {
  const text = state.src[state.pos] === "\\" && matchAt(PATH_BACKSLASH, state.src, state.pos)?.[0];
  if (!text) return false;
  if (!isProbe) state.pending += text;
  state.pos += text.length;
  return true;
});

/** Chinese and Japanese put no space after an address. It ends at their punctuation, or where they follow a Latin word. */
const AFTER_ADDRESS =
  /[\u3000-\u3004\u3008-\u303f\uff01-\uff65“”‘…—]|(?<=[a-z\d])[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]/gi;

const { linkify } = parser;
const [match, matchAtStart] = [linkify.match.bind(linkify), linkify.matchAtStart.bind(linkify)];
const spaced = (text: string): string => text.replace(AFTER_ADDRESS, " ");
linkify.match = (text) => match(spaced(text)) ?? [];
linkify.matchAtStart = (text) => matchAtStart(spaced(/^\S*/.exec(text)?.[0] ?? ""));

// A bare name such as `main.py` is more often a file than a host, but one that starts with `www.` is a host.
linkify.set({ fuzzyLink: false }).add("//", null).add("ftp:", null);
linkify.add("www.", {
  validate: (text, at) => Math.max(0, linkify.testSchemaAt(`//${text.slice(at)}`, "http:", 0) - 2),
  normalize: (found) => Object.assign(found, { url: `http://${found.url}` }),
});
