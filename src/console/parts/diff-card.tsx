import { structuredPatch } from "diff";
import { FileDiff } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { Button } from "../controls/button.js";
import { useNear } from "../controls/use-near.js";
import { Fold, Value } from "./fold.js";

/** Comparing takes quadratic time at worst. Past any of these bounds, both texts are shown whole instead. */
const BOUNDS = { maxEditLength: 1000, timeout: 2000 };
const MAX_COMPARED_LENGTH = 1_000_000;
const LINES_AT_FIRST = 40;
const LINES_AT_A_TIME = 1000;
const MAX_LINE_LENGTH = 2000;

interface Change {
  path: string;
  oldText: string;
  newText: string;
}

interface Line {
  sign: string;
  text: string;
  /** Its number in the new text, or in the old one if it has been removed. */
  number?: number;
}

function compare(oldText: string, newText: string): Line[] | undefined {
  if (oldText.length + newText.length > MAX_COMPARED_LENGTH) return undefined;
  const patch = structuredPatch("", "", oldText, newText, "", "", { context: 3, ...BOUNDS });
  return patch?.hunks.flatMap(({ lines, oldStart, newStart }, index) => {
    const next = { old: oldStart, new: newStart };
    const numbered = lines
      .filter((line) => !line.startsWith("\\"))
      .map((line) => {
        const sign = line.charAt(0);
        const number = sign === "-" ? next.old : next.new;
        if (sign !== "+") next.old++;
        if (sign !== "-") next.new++;
        return { sign, number, text: line.slice(1) };
      });
    return index > 0 ? [{ sign: "⋯", text: "" }, ...numbered] : numbered;
  });
}

/** What an agent has changed in a file, line by line. */
export function DiffCard({ path, oldText, newText }: Change): ReactNode {
  const [isNear, ref] = useNear();
  const lines = useMemo(() => (isNear ? compare(oldText, newText) : []), [isNear, oldText, newText]);
  const count = (wanted: string): number | undefined => lines?.filter(({ sign }) => sign === wanted).length;
  const summary = (
    <>
      <FileDiff className="muted" />
      <code ref={ref} className="grow one-line" title={path}>
        {path}
      </code>
      {lines && (
        <span className="diff-counts">
          <ins>+{count("+")}</ins> <del>−{count("-")}</del>
        </span>
      )}
    </>
  );
  return (
    <Fold summary={summary} isOpenAtFirst>
      {lines ? (
        <Lines lines={lines} />
      ) : (
        <>
          {oldText && <Value label="Before" value={oldText} />}
          <Value label="After" value={newText} />
        </>
      )}
    </Fold>
  );
}

function Lines({ lines }: { lines: Line[] }): ReactNode {
  const [shownCount, setShownCount] = useState(LINES_AT_FIRST);
  return (
    <div className="diff">
      {lines.slice(0, shownCount).map(({ sign, number, text }, index) => (
        <div key={index} data-sign={sign}>
          <span aria-hidden>{number}</span>
          <span>{sign}</span>
          <code className="verbatim">
            {text.slice(0, MAX_LINE_LENGTH)}
            {text.length > MAX_LINE_LENGTH && (
              <i className="muted"> … {text.length - MAX_LINE_LENGTH} more characters</i>
            )}
          </code>
        </div>
      ))}
      {lines.length > shownCount && (
        <Button tone="quiet" onClick={() => setShownCount(shownCount + LINES_AT_A_TIME)}>
          Show more lines ({lines.length - shownCount})
        </Button>
      )}
    </div>
  );
}
