import { structuredPatch } from "diff";
import { type ReactNode, useMemo, useState } from "react";
import { type FileChange, revealed } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { useNear } from "../controls/use-near.js";
import { PlainText } from "../markdown/plain-text.js";
import { Value } from "./fold.js";

/** Comparing takes quadratic time at worst. Past any of these bounds, both texts are shown whole instead. */
const BOUNDS = { maxEditLength: 1000, timeout: 2000 };
const MAX_COMPARED_LENGTH = 1_000_000;
const LINES_AT_FIRST = 24;
const LINES_AT_A_TIME = 1000;

interface Line {
  sign: string;
  text: string;
  /** Its place in the new text, from 0, or in the old one if it has been removed. */
  index?: number;
}

function compare(oldText: string, newText: string): Line[] | undefined {
  if (oldText.length + newText.length > MAX_COMPARED_LENGTH) return undefined;
  const patch = structuredPatch("", "", oldText, newText, "", "", { context: 3, ...BOUNDS });
  return patch?.hunks.flatMap(({ lines, oldStart, newStart }, hunk) => {
    const next = { old: oldStart - 1, new: newStart - 1 };
    const numbered = lines
      .filter((line) => !line.startsWith("\\"))
      .map((line) => {
        const sign = line.charAt(0);
        const index = sign === "-" ? next.old : next.new;
        if (sign !== "+") next.old++;
        if (sign !== "-") next.new++;
        return { sign, index, text: revealed(line.slice(1).replace(/\r$/, "")) };
      });
    return hunk > 0 ? [{ sign: "⋯", text: "" }, ...numbered] : numbered;
  });
}

/** What changes in a file, line by line, under the file's name. */
export function Diff(props: FileChange & { linesAtFirst?: number }): ReactNode {
  const { path, oldText, newText, starts, linesAtFirst = LINES_AT_FIRST } = props;
  const [isNear, ref] = useNear(props.linesAtFirst !== undefined);
  const lines = useMemo(() => (isNear ? compare(oldText, newText) : []), [isNear, oldText, newText]);
  const [shownCount, setShownCount] = useState(linesAtFirst);
  const count = (wanted: string): number | undefined => lines?.filter(({ sign }) => sign === wanted).length;
  return (
    <div ref={ref} className="diff" data-numbered={starts !== undefined}>
      <header className="row">
        <code className="grow verbatim">{revealed(path)}</code>
        {lines && (
          <span className="diff-counts">
            <ins>+{count("+")}</ins> <del>−{count("-")}</del>
          </span>
        )}
      </header>
      {!lines && oldText && <Value label="Before" value={revealed(oldText)} />}
      {!lines && <Value label="After" value={revealed(newText)} />}
      {lines?.slice(0, shownCount).map(({ sign, index, text }, row) => (
        <div key={row} data-sign={sign}>
          <span aria-hidden>{starts && index !== undefined && index + (sign === "-" ? starts.old : starts.new)}</span>
          <span>{sign}</span>
          <code className="verbatim">
            <PlainText text={text} />
          </code>
        </div>
      ))}
      {lines && lines.length > shownCount && (
        <Button tone="quiet" onClick={() => setShownCount(shownCount + LINES_AT_A_TIME)}>
          Show more lines ({lines.length - shownCount})
        </Button>
      )}
    </div>
  );
}
