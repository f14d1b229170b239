import { X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type ChangedFile, type Client, revealed } from "../../client/index.js";
import type { LineComment } from "../chat/draft.js";
import { isWritten, useLineComments } from "../chat/line-comments.js";
import { newKey } from "../chat/unsent.js";
import { Problem } from "../controls/action.js";
import { Button, IconButton } from "../controls/button.js";
import { useNear } from "../controls/use-near.js";
import { DiffLines, type Line } from "../parts/diff-lines.js";
import { usePatch } from "./use-patch.js";

const LINES_AT_FIRST = 400;
/** Enough for the agent to find the line. */
const QUOTE_LENGTH = 300;

const quoteOf = ({ text }: Line): string => text.slice(0, QUOTE_LENGTH).toWellFormed();

const isOn = (comment: LineComment, line: Line): boolean =>
  comment.line === line.number && comment.isRemoved === (line.sign === "-") && comment.quote === quoteOf(line);

const nameOf = (line: number, isRemoved: boolean): string => `${isRemoved ? "removed line" : "line"} ${line}`;

/** The conversation whose changes are shown. */
export interface Source {
  client: Client;
  conversationId: string;
}

/** A file's diff, with a field under each line that has a comment. */
export function FileLines({ client, conversationId, file }: Source & { file: ChangedFile }): ReactNode {
  const [isNear, ref] = useNear();
  const { lines, problem, hasMore, readOn } = usePatch(client, conversationId, file, isNear);
  const [all, keep] = useLineComments(conversationId);
  const [focusedKey, setFocusedKey] = useState<string>();
  const comments = all.filter(({ path }) => path === file.path);

  function begin(line: Line, number: number): void {
    const earlier = comments.find((comment) => isOn(comment, line));
    if (earlier) {
      document.getElementById(earlier.key)?.focus();
      return;
    }
    const key = newKey();
    const place = { path: file.path, line: number, isRemoved: line.sign === "-", quote: quoteOf(line) };
    keep([...all.filter(isWritten), { key, ...place, text: "" }]);
    setFocusedKey(key);
  }

  function gutter(line: Line): ReactNode {
    const { number, sign } = line;
    if (number === undefined) return <span />;
    return (
      <button
        type="button"
        aria-label={`Comment on ${nameOf(number, sign === "-")}`}
        onClick={() => begin(line, number)}
      >
        {number}
      </button>
    );
  }

  const field = (comment: LineComment, note?: string): ReactNode => (
    <div key={comment.key} className="line-comment">
      {note && <small className="one-line muted">{note}</small>}
      <textarea
        id={comment.key}
        rows={2}
        dir="auto"
        // biome-ignore lint/a11y/noAutofocus: the person has just asked for this field.
        autoFocus={comment.key === focusedKey}
        aria-label={`Your comment on ${nameOf(comment.line, comment.isRemoved)}`}
        placeholder="This comment goes with your next message"
        value={comment.text}
        onChange={({ target }) => keep(all.map((each) => (each === comment ? { ...each, text: target.value } : each)))}
      />
      <IconButton icon={X} label="Remove this comment" onClick={() => keep(all.filter((each) => each !== comment))} />
    </div>
  );

  // Room for the lines to come, so that the files below it are not all near the screen at once.
  const room = lines || problem ? undefined : { minHeight: `${Math.min(file.added + file.removed, LINES_AT_FIRST)}lh` };
  return (
    <div ref={ref} className="diff" aria-busy={room !== undefined} style={room}>
      {comments
        .filter((comment) => lines && !lines.some((line) => isOn(comment, line)))
        .map((comment) => field(comment, `Line ${comment.line} was: ${revealed(comment.quote)}`))}
      {lines && (
        <DiffLines
          lines={lines}
          linesAtFirst={LINES_AT_FIRST}
          gutter={gutter}
          below={(line) => comments.filter((comment) => isOn(comment, line)).map((comment) => field(comment))}
        >
          {hasMore && !problem && (
            <Button tone="quiet" onClick={readOn}>
              Load more of this file
            </Button>
          )}
        </DiffLines>
      )}
      <Problem text={problem} />
      {problem && (
        <Button tone="quiet" onClick={readOn}>
          Try again
        </Button>
      )}
    </div>
  );
}
