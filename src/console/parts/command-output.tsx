import { lazy, type ReactNode, Suspense, useState } from "react";
import { printedText } from "../../client/index.js";
import { Boundary } from "../controls/boundary.js";
import { Button } from "../controls/button.js";

const TerminalLines = lazy(() => import("./terminal-lines.js"));

/** Only the end of an output is parsed and laid out, so that more of it costs no more time. */
const LENGTH_AT_FIRST = 16_000;
const GLIMPSE = { length: 2000, lines: 5 };

/** The end of a text, from the start of a line if it has one. */
function endOf(text: string, length: number): string {
  if (text.length <= length) return text;
  const end = text.slice(-length);
  return end.slice(end.trimEnd().indexOf("\n") + 1);
}

/** Colours load at first use. */
function Lines(props: { text: string; count?: number }): ReactNode {
  return (
    <Boundary fallback={props.text}>
      <Suspense>
        <TerminalLines {...props} />
      </Suspense>
    </Boundary>
  );
}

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
