import Anser from "anser";
import { type CSSProperties, memo, type ReactNode, useState } from "react";
import { outputLines, printedText } from "../../client/index.js";
import { Button } from "../controls/button.js";

/** Only the end of an output is parsed and laid out, so that more of it costs no more time. */
const LENGTH_AT_FIRST = 16_000;
const GLIMPSE = { length: 2000, lines: 5 };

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

/** The end of a text, from the start of a line if it has one. */
function endOf(text: string, length: number): string {
  if (text.length <= length) return text;
  const end = text.slice(-length);
  return end.slice(end.trimEnd().indexOf("\n") + 1);
}

const Lines = memo(function Lines({ text, count = Infinity }: { text: string; count?: number }): ReactNode {
  const spans = Anser.ansiToJson(text.replace(TO_FIRST_COLUMN, "\r").replace(OTHER_ESCAPES, ""));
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

/** What a command has printed, as a terminal would show it. Each of `pieces` has a `text`. */
export function CommandOutput({ pieces }: { pieces: unknown[] }): ReactNode {
  const [length, setLength] = useState(LENGTH_AT_FIRST);
  const printed = printedText(pieces, length);
  if (!printed) return null;
  return (
    <div className="output">
      <pre className="verbatim">
        <Lines text={endOf(printed, length)} />
      </pre>
      {printed.length > length && (
        <Button tone="quiet" onClick={() => setLength(length * 4)}>
          Show earlier output
        </Button>
      )}
    </div>
  );
}

/** The last few lines of a command that is running. */
export function OutputGlimpse({ pieces }: { pieces: unknown[] }): ReactNode {
  const text = endOf(printedText(pieces, GLIMPSE.length), GLIMPSE.length);
  if (!text) return null;
  return (
    <div className="output glimpse">
      <pre>
        <Lines text={text} count={GLIMPSE.lines} />
      </pre>
    </div>
  );
}
