import { Fragment, type ReactNode, useState } from "react";
import { revealed } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { PlainText } from "../markdown/plain-text.js";

const LINES_AT_A_TIME = 1000;

/** A run of a unified diff. Each line starts with its sign. */
export interface Hunk {
  oldStart: number;
  newStart: number;
  lines: string[];
}

/** A row of a diff. */
export interface Line {
  sign: string;
  text: string;
  /** Its number in the new text, or in the old one if it has been removed. A gap or a remark has none. */
  number?: number;
}

/** The rows of these hunks, with a gap between each two. */
export function linesOf(hunks: Hunk[]): Line[] {
  return hunks.flatMap(({ lines, oldStart, newStart }, hunk) => {
    const next = { old: oldStart, new: newStart };
    const numbered = lines.map((line): Line => {
      const [sign, text] = [line.charAt(0), line.slice(1).replace(/\r$/, "")];
      if (sign === "\\") return { sign, text };
      const number = sign === "-" ? next.old : next.new;
      if (sign !== "+") next.old++;
      if (sign !== "-") next.new++;
      return { sign, number, text };
    });
    return hunk > 0 ? [{ sign: "⋯", text: "" }, ...numbered] : numbered;
  });
}

/** How many lines have been added and removed. */
export function DiffCounts({ added, removed }: { added: number; removed: number }): ReactNode {
  return (
    <span className="diff-counts">
      <ins>+{added}</ins> <del>−{removed}</del>
    </span>
  );
}

interface DiffLinesProps {
  lines: Line[];
  linesAtFirst: number;
  /** One element, at the start of the row. */
  gutter(line: Line): ReactNode;
  below?(line: Line): ReactNode;
  /** Follows the last row, once that is shown. */
  children?: ReactNode;
}

/** The rows of a `.diff`: the first ones, and more on request. */
export function DiffLines({ lines, linesAtFirst, gutter, below, children }: DiffLinesProps): ReactNode {
  const [shownCount, setShownCount] = useState(linesAtFirst);
  return (
    <>
      {lines.slice(0, shownCount).map((line, row) => (
        <Fragment key={row}>
          <div data-sign={line.sign}>
            {gutter(line)}
            <span>{line.sign}</span>
            <code className="verbatim">
              <PlainText text={revealed(line.text)} />
            </code>
          </div>
          {below?.(line)}
        </Fragment>
      ))}
      {lines.length > shownCount ? (
        <Button tone="quiet" onClick={() => setShownCount(shownCount + LINES_AT_A_TIME)}>
          Show more lines ({lines.length - shownCount})
        </Button>
      ) : (
        children
      )}
    </>
  );
}
