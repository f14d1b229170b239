// Reads the blocks of some Markdown into a tree. What is inside a paragraph is parsed only when it is drawn.

import type { Env, StateBlock, Token } from "markdown-it";
import { parser } from "./parser.js";

/** Deeper quotes and lists are shown as their source. */
const MAX_DEPTH = 24;
/** Short rows are filled up, so a little text could ask for very many cells. */
const MAX_FILLED_CELLS = 2000;

/** A cell and the bar after it. A bar inside code or a formula is part of the cell. */
const CELL =
  /((?:\\.|`[^`]*`|\$[^\s$](?:[^$]*[^\s$|])?\$(?!\w)|\$(?!\s)(?:[^$|]*\|[^\s$|][^$|]*\|)+\$(?!\w)|[^|])*)(?:\||$)/g;

/** A paragraph, a list, a table's row and so on. */
export interface Block {
  /** markdown-it's name for it, without `_open`. */
  type: string;
  /** Its HTML element. A paragraph in a tight list has none. */
  tag: string;
  /** Its first line, and the line after its last. */
  from: number;
  to: number;
  /** What stands before it on its first line: indentation, and the marks of the quotes and lists that it is in. */
  prefix: string;
  children: Block[];
  content: string;
  /** The language of code, the label of a definition or a footnote, or the alignment of a cell. */
  info: string;
  /** Where a link definition leads. */
  href?: string;
  /** The number of an item in an ordered list. */
  number?: number;
  /** It began in an earlier section. */
  isContinued?: boolean;
}

interface BlockEnv extends Env {
  /** Where each block starts, by the index of its first token. */
  starts: Map<number, { line: number; prefix: string }>;
}

parser.block.ruler.before("table", "note_start", noteStart);

/** Tokens know their lines, but not their columns. As the first rule, this is asked at the start of every block. */
function noteStart(state: StateBlock, line: number): boolean {
  const start = (state.bMarks[line] ?? 0) + (state.tShift[line] ?? 0);
  const prefix = state.src.slice((state.eMarks[line - 1] ?? -1) + 1, start);
  (state.env as BlockEnv).starts.set(state.tokens.length, { line, prefix });
  if (state.level < MAX_DEPTH) return false;
  state.line = line + 1;
  const content = state.src.slice(start, state.eMarks[line]);
  Object.assign(state.push("html_block", "", 0), { content, map: [line, state.line] });
  return true;
}

/** The blocks of a text, given as its lines without their ends. */
export function readBlocks(lines: string[]): Block[] {
  const env: BlockEnv = { starts: new Map(), tableCellBudget: MAX_FILLED_CELLS };
  const tokens: Token[] = [];
  parser.block.parse(lines.join("\n"), parser, env, tokens);

  const blocks: Block[] = [];
  const open: Block[] = [];
  for (const [index, token] of tokens.entries()) {
    const parent = open.at(-1);
    if (parent && token.type === "inline") parent.content = token.content;
    else if (parent && token.nesting < 0) {
      open.pop();
      finish(parent, lines);
    } else {
      const block = blockOf(token, env.starts.get(index) ?? { line: parent?.from ?? 0, prefix: "" });
      if (token.type === "reference_definition") {
        block.href = env.references?.[block.info]?.href;
        block.content = lines.slice(block.from, block.to).join("\n").slice(block.prefix.length);
      }
      if (parent?.type === "ordered_list")
        block.number = (parent.children.at(-1)?.number ?? Number(token.info) - 1) + 1;
      (parent?.children ?? blocks).push(block);
      if (token.nesting > 0) open.push(block);
    }
  }
  return blocks;
}

function blockOf(token: Token, { line, prefix }: { line: number; prefix: string }): Block {
  return {
    type: token.nesting > 0 ? token.type.slice(0, -"_open".length) : token.type,
    tag: token.hidden ? "" : token.tag,
    from: token.map?.[0] ?? line,
    to: token.map?.[1] ?? line + 1,
    prefix,
    children: [],
    // The parser ends indented code with a line break, also where the text has none.
    content: token.type === "code_block" ? token.content.slice(0, -1) : token.content,
    info: String(token.meta?.label ?? token.attrGet("style") ?? token.info).replace("text-align:", ""),
  };
}

function finish(block: Block, lines: string[]): void {
  block.to = Math.max(block.to, block.children.at(-1)?.to ?? 0);
  if (block.type === "tr") keepSurplusCells(block.children, lines[block.from] ?? "");
}

/** The parser cuts a row at every bar, even in `a | b` or $P(a|b)$, and drops the cells that the head has no column for. */
function keepSurplusCells(cells: Block[], line: string): void {
  const row = line
    .replace(/^[\s>]*\|?/, "")
    .trimEnd()
    .replace(/(?<!\\)\|$/, "");
  if (row.split(/(?<!\\)\|/).length <= cells.length) return;
  const texts = Array.from(row.matchAll(CELL), ([, text = ""]) => text.replaceAll("\\|", "|")).slice(0, -1);
  for (const [index, cell] of cells.entries()) {
    cell.content = texts
      .slice(index, index < cells.length - 1 ? index + 1 : undefined)
      .join("|")
      .trim();
  }
}
