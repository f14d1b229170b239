// KaTeX and its fonts are large, so this module loads with the first formula.

import katex from "katex";
import "katex/dist/katex.css";

const MAX_SIZE_EM = 20;

/** Fills `element` with the formula, and says whether that has worked. Commands that link or load are refused. */
export function typeset(tex: string, displayMode: boolean, element: HTMLElement): boolean {
  try {
    katex.render(tex, element, { displayMode, trust: false, strict: "ignore", maxSize: MAX_SIZE_EM });
    return true;
  } catch {
    return false;
  }
}
