import { memo, type ReactNode, useState } from "react";
import { type ChangedFile, revealed } from "../../client/index.js";
import { DiffCounts } from "../parts/diff-lines.js";
import { Fold } from "../parts/fold.js";
import { FileLines, type Source } from "./file-lines.js";

const KINDS = { added: "New", modified: "Changed", deleted: "Deleted", renamed: "Renamed" };
const MODES: Record<string, string> = { 100755: "executable", 120000: "a symbolic link", 160000: "a submodule" };

/** A name on one line, with what is invisible in it written out. */
const shown = (path: string): string => revealed(path).replaceAll("\n", "␊");

function factsOf({ kind, oldPath, modes, stages }: ChangedFile): string {
  const what = oldPath === undefined ? KINDS[kind] : `${KINDS[kind]} from ${shown(oldPath)}`;
  return [what, modes && `now ${MODES[modes[1]] ?? "a plain file"}`, stages.join(", ")].filter(Boolean).join(" · ");
}

/** A changed file, which opens to its diff. */
export const FileRow = memo(function FileRow(props: Source & { file: ChangedFile; opensItself: boolean }): ReactNode {
  const { file, opensItself, ...source } = props;
  // It must not close under the reader's eyes because the change has grown.
  const [isOpenAtFirst] = useState(opensItself);
  const name = file.path.lastIndexOf("/") + 1;
  const summary = (
    <>
      <span className="grow">
        <code className="verbatim">
          <span className="muted">{shown(file.path.slice(0, name))}</span>
          {shown(file.path.slice(name))}
        </code>
        <small className="muted">{factsOf(file)}</small>
      </span>
      {file.binary ? <span className="diff-counts muted">binary</span> : <DiffCounts {...file} />}
    </>
  );
  return (
    <li>
      <Fold className="changed-file" summary={summary} isOpenAtFirst={isOpenAtFirst}>
        {file.added + file.removed > 0 ? (
          <FileLines {...source} file={file} />
        ) : (
          <p className="muted">
            {file.binary ? "This is a binary file, so it has no lines to show." : "No line has changed."}
          </p>
        )}
      </Fold>
    </li>
  );
});
