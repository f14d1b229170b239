import { GitBranch } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type ChangedFile, type Changes, type Message, revealed } from "../../client/index.js";
import { isWritten, useLineComments } from "../chat/line-comments.js";
import { Problem } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { EmptyState, Loading } from "../controls/empty-state.js";
import { DiffCounts } from "../parts/diff-lines.js";
import { conversationPath, Link } from "../shell/route.js";
import type { Source } from "./file-lines.js";
import { FileRow } from "./file-row.js";
import { useChanges } from "./use-changes.js";
import "./changes.css";

const FILES_AT_A_TIME = 200;
/** In a change of so few files, each that has so few changed lines is open from the start. */
const SMALL = { files: 12, lines: 200 };

const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const isShort = ({ added, removed }: ChangedFile): boolean => added + removed > 0 && added + removed <= SMALL.lines;

interface ChangesPaneProps extends Source {
  isOnline?: boolean;
  messages?: readonly Message[];
}

/** All that differs in a conversation's folder from where the conversation began. */
export default function ChangesPane({ isOnline = false, messages = [], ...source }: ChangesPaneProps): ReactNode {
  const isWorking = messages.some(({ state }) => state === "streaming");
  const activity = { isOnline, isWorking, latestId: messages.at(-1)?.id };
  const { changes, problem: failure } = useChanges(source.client, source.conversationId, activity);
  const problem = isOnline ? failure : "The agent is offline. Its changes are read again when it is back.";
  if (!changes && !problem) return <Loading />;
  if (!changes) {
    return (
      <EmptyState title="The changes cannot be shown">
        <p role="status">{problem}</p>
      </EmptyState>
    );
  }
  return (
    <div className="changes">
      <Summary changes={changes} />
      <Problem text={problem} />
      {changes.note && <p className="muted">{changes.note}</p>}
      {changes.files.length > 0 ? (
        <Files {...source} changes={changes} />
      ) : (
        <EmptyState title="Nothing has changed yet">
          <p>Files appear here as they come to differ from the commit at which this conversation began.</p>
        </EmptyState>
      )}
      <WaitingComments conversationId={source.conversationId} />
    </div>
  );
}

function Summary({ changes: { branch, head, base, files, omitted = 0 } }: { changes: Changes }): ReactNode {
  const total = (key: "added" | "removed"): number => files.reduce((sum, file) => sum + file[key], 0);
  return (
    <header className="row">
      <GitBranch className="muted" />
      <span className="grow">
        <strong className="verbatim">{branch ? revealed(branch) : `No branch, at ${head?.slice(0, 7)}`}</strong>
        <small className="muted">
          {counted(files.length + omitted, "file")} changed{base && ` since ${base.slice(0, 7)}`}
        </small>
      </span>
      <DiffCounts added={total("added")} removed={total("removed")} />
    </header>
  );
}

function Files({ changes: { files, omitted }, ...source }: Source & { changes: Changes }): ReactNode {
  const [filter, setFilter] = useState("");
  const [shownCount, setShownCount] = useState(FILES_AT_A_TIME);
  const isSmall = files.length <= SMALL.files;
  const wanted = filter.toLowerCase();
  const found = files.filter(({ path }) => path.toLowerCase().includes(wanted));
  return (
    <div className="scroller">
      {(!isSmall || filter) && (
        <input
          className="field"
          type="search"
          aria-label="Filter files"
          placeholder="Filter files"
          value={filter}
          onChange={({ target }) => setFilter(target.value)}
        />
      )}
      <small className="muted">To comment on a line, tap it or click its number.</small>
      <ul aria-label="Changed files">
        {found.slice(0, shownCount).map((file) => (
          <FileRow key={file.path} {...source} file={file} opensItself={isSmall && isShort(file)} />
        ))}
      </ul>
      {found.length === 0 && <p className="muted">No changed file has that in its path.</p>}
      {found.length > shownCount ? (
        <Button tone="quiet" onClick={() => setShownCount(shownCount + FILES_AT_A_TIME)}>
          Show more files ({(found.length - shownCount).toLocaleString("en")})
        </Button>
      ) : (
        omitted && <p className="muted">The list is too long, and leaves out {counted(omitted, "file")}.</p>
      )}
    </div>
  );
}

/** Leads to the composer where the pane covers it. */
function WaitingComments({ conversationId }: { conversationId: string }): ReactNode {
  const count = useLineComments(conversationId)[0].filter(isWritten).length;
  if (count === 0) return null;
  return (
    <footer className="row">
      <span className="grow">{counted(count, "comment")} for your next message</span>
      <Link className="button primary" href={conversationPath(conversationId)}>
        Go to the chat
      </Link>
    </footer>
  );
}
