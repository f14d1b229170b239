import { eastAsianWidth } from "get-east-asian-width";

/** Combining marks, format characters other than the soft hyphen, and the Hangul letters that join a syllable. */
const ZERO_WIDTH = /(?!\u00ad)[\p{Mn}\p{Me}\p{Cf}\p{Cc}\u1160-\u11ff\ud7b0-\ud7ff]/u;

type Width = 0 | 1 | 2;
const knownWidths = new Map<number, Width>();
const MAX_KNOWN_WIDTHS = 65_536;

/** Counts code points one by one, as shells and editors do, so that they and the screen agree on where the cursor is. */
function wcwidth(codePoint: number): Width {
  if (codePoint >= 0x20 && codePoint < 0x7f) return 1;
  let width = knownWidths.get(codePoint);
  if (width === undefined) {
    width = ZERO_WIDTH.test(String.fromCodePoint(codePoint)) ? 0 : eastAsianWidth(codePoint);
    if (knownWidths.size < MAX_KNOWN_WIDTHS) knownWidths.set(codePoint, width);
  }
  return width;
}

/** In xterm's packing, bit 0 says that a character joins the cell before it, and the next two bits are the width. */
function charProperties(codePoint: number, preceding: number): number {
  const width = wcwidth(codePoint);
  const precedingWidth = (preceding >> 1) & 3;
  return width === 0 && precedingWidth > 0 ? (precedingWidth << 1) | 1 : width << 1;
}

const provider = { version: "current", wcwidth, charProperties };

/**
 * Gives an xterm.js terminal the character widths that the hub and agents use; by itself it takes emoji for one cell
 * wide. The terminal needs the option `allowProposedApi`.
 */
export function setTerminalWidths(terminal: {
  unicode: { register(widths: typeof provider): void; activeVersion: string };
}): void {
  terminal.unicode.register(provider);
  terminal.unicode.activeVersion = provider.version;
}
