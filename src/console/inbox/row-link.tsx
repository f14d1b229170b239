import type { ReactNode } from "react";
import type { Agent, Workspace } from "../../client/index.js";
import { Link } from "../shell/route.js";
import { WorkspaceFacts } from "../shell/workspace-facts.js";

interface RowLinkProps {
  href: string;
  title?: string;
  agent?: Agent;
  workspace?: Workspace;
  time: string;
  timeText: string;
  mark?: ReactNode;
  children: ReactNode;
}

/** What a conversation and a search result both show. */
export function RowLink({
  href,
  title = "Untitled",
  agent,
  workspace,
  time,
  timeText,
  mark,
  children,
}: RowLinkProps): ReactNode {
  return (
    <Link className="inbox-link" href={href}>
      <span className="row">
        <strong className="one-line grow">{title}</strong>
        {mark}
      </span>
      <span className="inbox-line">{children}</span>
      <WorkspaceFacts workspace={workspace} />
      <small className="row muted">
        <span className="one-line">{agent?.name}</span>·<time dateTime={time}>{timeText}</time>
      </small>
    </Link>
  );
}
