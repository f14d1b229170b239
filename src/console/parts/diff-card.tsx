import { structuredPatch } from "diff";
import { type ReactNode, useMemo } from "react";
import { type FileChange, revealed } from "../../client/index.js";
import { useNear } from "../controls/use-near.js";
import { DiffCounts, DiffLines, type Line, linesOf } from "./diff-lines.js";
import { Value } from "./fold.js";

/** Comparing takes quadratic time at worst. Past any of these bounds, both texts are shown whole instead. */
const BOUNDS = { maxEditLength: 1000, timeout: 2000 };
const MAX_COMPARED_LENGTH = 1_000_000;
const LINES_AT_FIRST = 24;

function compare(oldText: string, newText: string, oldStart = 1, newStart = 1): Line[] | undefined {
  if (oldText.length + newText.length > MAX_COMPARED_LENGTH) return undefined;
  const hunks = structuredPatch("", "", oldText, newText, "", "", { context: 3, ...BOUNDS })?.hunks.map((hunk) => ({
    lines: hunk.lines.filter((line) => !line.startsWith("\\")),
    oldStart: hunk.oldStart + oldStart - 1,
    newStart: hunk.newStart + newStart - 1,
  }));
  return hunks && linesOf(hunks);
}

/** What changes in a file, line by line, under the file's name. */
export function Diff(props: FileChange & { linesAtFirst?: number }): ReactNode {
  const { path, oldText, newText, starts, linesAtFirst = LINES_AT_FIRST } = props;
  const [isNear, ref] = useNear(props.linesAtFirst !== undefined);
  const lines = useMemo(
    () => (isNear ? compare(oldText, newText, starts?.old, starts?.new) : []),
    [isNear, oldText, newText, starts?.old, starts?.new],
  );
  const count = (wanted: string): number => lines?.filter(({ sign }) => sign === wanted).length ?? 0;
  return (
    <div ref={ref} className="diff" data-numbered={starts !== undefined}>
      <header className="row">
        <code className="grow verbatim">{revealed(path)}</code>
        {lines && <DiffCounts added={count("+")} removed={count("-")} />}
      </header>
      {!lines && oldText && <Value label="Before" value={revealed(oldText)} />}
      {!lines && <Value label="After" value={revealed(newText)} />}
      {lines && (
        <DiffLines
          lines={lines}
          linesAtFirst={linesAtFirst}
          gutter={({ number }) => <span aria-hidden>{starts && number}</span>}
        />
      )}
    </div>
  );
}
