// Finds the places at which Markdown can be cut, so that each section parses by itself.

import { cutPlainText, PIECE_LENGTH, type Piece } from "./pieces.js";

/** A section ends at the first clean break after this many characters. */
const USUAL_LENGTH = 2000;
const MAX_CARRIED_LENGTH = 2000;

const FENCE = /^( {0,3})(`{3,}(?=[^`]*$)|~{3,})(.*)/;
const STARTS_AFRESH = /^(?![-*+]\s|\d+[.)]\s)\S/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
const DEFINITION = /^\[[^\]]+\]: /;

/** Some blocks of Markdown, or one fenced code block that is too long to parse. */
export interface Section extends Piece {
  code?: { language: string; from: number; to: number };
  /** The head of a table that began in an earlier section. */
  lead?: string;
  /** The head of a table that goes on in the next section. */
  openTable?: string;
  /** The link definitions up to here, which hold for the whole text. */
  definitions: string;
}

/** The section of `text` that begins at `start`. */
export function cutSection(text: string, start: number, previous?: Section): Section {
  const most = cutPlainText(text, start).text;
  const lead = previous?.openTable;
  let definitions = previous?.definitions ?? "";
  let table = lead;
  let lineBefore = "";
  const upTo = (length: number): Section => ({ start, text: most.slice(0, length), lead, definitions });

  for (let at = 0; at < most.length; ) {
    const line = most.slice(at, most.indexOf("\n", at) + 1 || most.length);
    const isWhole = line.endsWith("\n");
    if (at >= USUAL_LENGTH && isWhole && !lineBefore.trim() && STARTS_AFRESH.test(line)) return upTo(at);
    const [, , marker, info = ""] = (isWhole && FENCE.exec(line)) || [];
    if (marker) {
      const { to, end } = findClosingFence(text, start + at + line.length, marker);
      if (end - start > most.length) {
        if (at > 0) return upTo(at);
        const code = { language: info.trim(), from: line.length, to: to - start };
        return { start, text: text.slice(start, end), code, definitions };
      }
      at = end - start;
    } else at += line.length;

    if (marker || !line.trim()) table = undefined;
    else if (!table && TABLE_RULE.test(line)) table = lineBefore + line;
    if (DEFINITION.test(line) && definitions.length + line.length < PIECE_LENGTH) definitions += `${line}\n`;
    lineBefore = line;
  }
  return { ...upTo(most.length), openTable: table && table.length < MAX_CARRIED_LENGTH ? table : undefined };
}

/** Where the code stops, and where its block does. A block that is still open runs to the end. */
function findClosingFence(text: string, from: number, marker: string): { to: number; end: number } {
  const closing = new RegExp(`\\n {0,3}${marker[0]}{${marker.length},}[ \\t\\r]*(\\n|$)`, "g");
  closing.lastIndex = from - 1;
  const match = closing.exec(text);
  return match ? { to: match.index, end: closing.lastIndex } : { to: text.length, end: text.length };
}
