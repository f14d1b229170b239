import Anser from "anser";
import { type CSSProperties, memo, type ReactNode } from "react";
import { outputLines, redrawn } from "../../client/index.js";

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: these are a terminal's escape sequences
const TO_FIRST_COLUMN = /\x1b\[[01]?G/g;
/** All but colours, also one of which the end has not come yet. Anser would lose the colour of the text after each. */
const OTHER_ESCAPES =
  /\x1b(?:\][^\x07\x1b]*(?:\x07|\x1b\\)?|\[[0-?]*[ -/]*(?:[@-ln-~]|$)|[ -/]*[0-Z^-~]|$)|[\0\x07\x08]/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: as above

const BLACK_OR_WHITE = /^(0|255), ?\1, ?\1$/;

/** A terminal's colours were chosen for some other background, so they are drawn towards those of the theme. */
function styleOf({ fg, bg, decorations }: Anser.AnserJsonEntry): CSSProperties {
  return {
    color: fg && !bg && !BLACK_OR_WHITE.test(fg) ? `color-mix(in oklab, rgb(${fg}) 65%, var(--text))` : undefined,
    background: bg ? `color-mix(in oklab, rgb(${bg}) 30%, transparent)` : undefined,
    fontWeight: decorations.includes("bold") ? 600 : undefined,
    fontStyle: decorations.includes("italic") ? "italic" : undefined,
    opacity: decorations.includes("dim") ? 0.7 : undefined,
    textDecoration: decorations.includes("underline") ? "underline" : undefined,
  };
}

/** The last `count` lines of a text, as a terminal would show them. */
export default memo(function TerminalLines({ text, count = Infinity }: { text: string; count?: number }): ReactNode {
  const spans = Anser.ansiToJson(redrawn(text).replace(TO_FIRST_COLUMN, "\r").replace(OTHER_ESCAPES, ""));
  return outputLines(spans)
    .slice(-count)
    .map((line, row) => (
      <div key={row}>
        {line.map((span, column) =>
          span.was_processed ? (
            <span key={column} style={styleOf(span)}>
              {span.content}
            </span>
          ) : (
            span.content
          ),
        )}
        {"\n"}
      </div>
    ));
});
