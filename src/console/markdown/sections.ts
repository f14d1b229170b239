// Cuts Markdown into sections that are parsed one at a time, at places that the parser finds.
//
// A section ends between two blocks if it can. A longer block is cut inside, and the next section is then parsed behind
// a lead: a few lines that open the same quotes, list items and block again. What the lead gives is dropped from the tree.

import type { Token } from "markdown-it";
import { type Block, readBlocks } from "./blocks.js";
import { type Labels, labelsIn } from "./definitions.js";
import { parser } from "./parser.js";
import { cutPlainText, PIECE_LENGTH, type Piece } from "./pieces.js";

/** The parser sees this much beyond a cut, since a later line can change what an earlier one is. */
const LOOKAHEAD = 2000;
const MAX_LEAD_LENGTH = 2000;
const LINE_END = /\r\n?|\n/g;

/** Stands in a lead for the text of a block up to the cut. It is a character for private use. */
const EARLIER_TEXT = "\ue000";
/** Stands in a lead for the earlier blocks of a quote or an item. It is an empty heading, which nothing continues. */
const EARLIER_BLOCKS = "#\n";

/** How many lines at the start of a block say what it is. */
const HEAD_LINES: Record<string, number> = { fence: 1, html_block: 1, table: 2 };
const CONTAINERS = ["blockquote", "bullet_list", "ordered_list", "list_item", "footnote_reference"];

/** What is open at a cut. */
interface Lead {
  text: string;
  /** The number of the item of each ordered list in `text`. */
  numbers: number[];
}

const NO_LEAD: Lead = { text: "", numbers: [] };

/** A stretch of Markdown with its blocks. */
export interface Section extends Piece, Labels {
  blocks: Block[];
  /** More of the code with which the section before ends. It is not among `blocks`. */
  moreCode: string;
  /** The lead of the next section. */
  next: Lead;
}

/** The section of `text` that begins at `start`. */
export function cutSection(text: string, start: number, previous?: Section): Section {
  const lead = previous?.next ?? NO_LEAD;
  const ahead = text.slice(start, start + PIECE_LENGTH + LOOKAHEAD);
  const isLast = start + ahead.length === text.length;
  const { length, next } = isLast ? { length: ahead.length, next: NO_LEAD } : findCut(lead, ahead);
  const own = ahead.slice(0, length);
  const { blocks, moreCode } = dropLead(lead, read(lead, own).blocks);
  return { start, text: own, blocks, moreCode, next, ...labelsIn(blocks) };
}

function read(lead: Lead, text: string): { lines: string[]; blocks: Block[] } {
  const lines = (lead.text + text).split(LINE_END);
  const blocks = readBlocks(lines);
  let siblings = blocks;
  // The lead has the items' own marks, and a list may be numbered `1.` throughout.
  const numbers = [...lead.numbers];
  while (numbers.length > 0 && siblings.length > 0) {
    const block = siblings.find(({ children }) => children.length > 0);
    const first = block?.type === "ordered_list" ? numbers.shift() : undefined;
    siblings = block?.children ?? [];
    if (first !== undefined) for (const [index, item] of siblings.entries()) item.number = first + index;
  }
  return { lines, blocks };
}

/** How much of `text` makes a section, and what is open there. */
function findCut(lead: Lead, text: string): { length: number; next: Lead } {
  const { lines, blocks } = read(lead, text);
  const breaks = (lead.text + text).matchAll(LINE_END);
  const starts = [0, ...Array.from(breaks, (match) => match.index + match[0].length)];
  // Where a line starts in `text`. For the lines of the lead, that is zero or less.
  const startOf = (line: number): number => (starts[line] ?? Infinity) - lead.text.length;
  const most = cutPlainText(text, 0).text;
  const path: Block[] = [];
  const cutAt = (length: number): { length: number; next: Lead } => ({ length, next: leadOf(path, lines) });

  for (let siblings = blocks; ; ) {
    const index = siblings.findLastIndex(({ from }) => startOf(from) <= most.length);
    const block = siblings[index];
    if (!block) return cutAt(most.length);
    if (startOf(block.from) > 0) {
      // The item before keeps the list open, and gives the number.
      if (block.type === "list_item") path.push(...siblings.slice(index - 1, index));
      return cutAt(startOf(block.from));
    }
    if (startOf(block.to) <= most.length && block.type !== "list_item") return cutAt(most.length);
    // A block that reaches the last lines in sight may go on beyond them.
    const endsSoon = startOf(block.to) < PIECE_LENGTH + LOOKAHEAD / 2;
    if (!CONTAINERS.includes(block.type) && endsSoon) return cutAt(startOf(block.to));
    if (!block.type.endsWith("_list")) path.push(block);
    if (!CONTAINERS.includes(block.type)) return cutAt(cutInside(block, most));
    siblings = block.children;
  }
}

/** Cuts at the end of a line that is not blank, or else before a space. */
function cutInside(block: Block, most: string): number {
  let length = most.trimEnd().length;
  if (most.endsWith("\n")) {
    const lastFilled = most.split("").findLastIndex((character) => !/[\s>]/.test(character)) + 1;
    length = lastFilled + most.slice(lastFilled).search(/[\r\n]/);
  } else if (block.type === "paragraph") length = findPlainSpot(block.content, most) ?? length;
  return length > most.length / 2 ? length : most.length;
}

/** A place near the end of `most` at which no link, emphasis, code or formula of the paragraph is open. */
function findPlainSpot(paragraph: string, most: string): number | undefined {
  const tokens: Token[] = [];
  parser.inline.parse(paragraph, parser, {}, tokens);
  let spot: number | undefined;
  let at = 0;
  for (const { type, level, content } of tokens) {
    const found = most.indexOf(content, at);
    if (found < 0) continue;
    at = found + content.length;
    // The marks around a text keep their neighbours, so its first and last character stay with them.
    const head = type === "text" && level === 0 && /^.+(?=\s.)|^\S(?=.)/su.exec(content)?.[0];
    if (head && found + head.length > most.length - LOOKAHEAD) spot = found + head.length;
  }
  return spot;
}

/** `path` holds the blocks that are open, from the outside in. A list is there by its item. */
function leadOf(path: Block[], lines: string[]): Lead {
  const linesOf = (from: number, to: number): string => lines.slice(from, to).join("\n") + (to > from ? "\n" : "");
  // Of the blocks that open on one line, the innermost has the marks of all.
  const openings = new Map<number, string>();
  for (const { type, from, prefix, children } of path) {
    const headLines = HEAD_LINES[type];
    const [first] = children;
    if (headLines) openings.set(from, linesOf(from, from + headLines) + indentOf(prefix) + EARLIER_TEXT);
    else if (!CONTAINERS.includes(type)) openings.set(from, prefix + EARLIER_TEXT);
    else if (first) openings.set(from, linesOf(from, first.from) + first.prefix + EARLIER_BLOCKS);
    else openings.set(from, linesOf(from, from + 1));
  }
  const text = [...openings.values()].join("");
  return text.length > MAX_LEAD_LENGTH ? NO_LEAD : { text, numbers: path.flatMap(({ number }) => number ?? []) };
}

/** What stands before the later lines of a block whose first line has `prefix`. */
function indentOf(prefix: string): string {
  return prefix.replace(/\[\^.*?\]:\s*/, "    ").replace(/[^>\t]/g, " ");
}

function dropLead(lead: Lead, all: Block[]): { blocks: Block[]; moreCode: string } {
  if (!lead.text) return { blocks: all, moreCode: "" };
  const wholeLines = lead.text.split("\n").length - 1;
  const firstOwnLine = lead.text.endsWith(EARLIER_TEXT) ? wholeLines + 1 : wholeLines;
  let moreCode = "";

  function ownPart(block: Block): Block[] {
    // A table's head is repeated, so that every section's columns have names.
    if (block.from >= firstOwnLine || block.type === "thead") return [block];
    const children = block.children.flatMap(ownPart);
    const content = block.to > wholeLines ? block.content.slice(block.content.indexOf(EARLIER_TEXT) + 1) : "";
    const own = { ...block, children, content, isContinued: true };
    if (block.type === "td") return [own];
    if (block.tag === "code") moreCode = content;
    const holdsSomething = ({ type, content }: Block): boolean => type !== "thead" && (type !== "td" || content !== "");
    return block.tag !== "code" && (content.trim() || children.some(holdsSomething)) ? [own] : [];
  }
  const blocks = all.flatMap(ownPart);
  return { blocks, moreCode };
}
