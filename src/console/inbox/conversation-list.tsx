import { Archive, ArchiveRestore } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type Agent, type Client, type Conversation, type ConversationListView, revealed } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button, IconButton } from "../controls/button.js";
import { EmptyState, Loading } from "../controls/empty-state.js";
import { useView } from "../controls/use-view.js";
import { WorktreeNote } from "../shell/lazy-worktree-note.js";
import { conversationPath } from "../shell/route.js";
import { AttentionMark } from "../shell/waiting.js";
import { RowLink } from "./row-link.js";
import { clockText, dayText, shortTimeText } from "./times.js";
import { WaitingRequest } from "./waiting-request.js";

const needsYou = ({ attention }: Conversation): boolean => attention === "waiting" || attention === "failed";

function inGroups(conversations: readonly Conversation[]): [heading: string, members: Conversation[]][] {
  const groups = new Map<string, Conversation[]>();
  for (const conversation of conversations) {
    const heading = needsYou(conversation) ? "Needs you" : dayText(conversation.lastActivityAt);
    if (!groups.get(heading)?.push(conversation)) groups.set(heading, [conversation]);
  }
  return [...groups];
}

interface ConversationListProps {
  client: Client;
  agents: readonly Agent[];
  view: ConversationListView;
  isArchive: boolean;
}

/** What needs its person, and then the rest by day. */
export function ConversationList({ client, agents, view, isArchive }: ConversationListProps): ReactNode {
  const { conversations, hasMore, status, error } = useView(view);
  const { run, isBusy, problem } = useAction();
  const [openId, setOpenId] = useState<string>();
  const [moved, setMoved] = useState<Conversation>();

  async function move({ id, archived }: Conversation, { isUndo = false } = {}): Promise<void> {
    const changed = await client.archiveConversation(id, !archived);
    setMoved(isUndo ? undefined : changed);
  }

  function row(conversation: Conversation): ReactNode {
    const { id, agentId, title, lastLine, lastActivityAt: time, attention, unseen } = conversation;
    const agent = agents.find((each) => each.id === agentId);
    const isWaiting = attention === "waiting";
    const isOpen = isWaiting && id === openId;
    return (
      <li key={id} className="inbox-row" data-unseen={unseen}>
        <RowLink
          href={conversationPath(id) + (isWaiting ? "?at=approval" : "")}
          title={title}
          agent={agent}
          workspace={conversation.workspace}
          time={time}
          timeText={needsYou(conversation) ? shortTimeText(time) : clockText(time)}
          mark={<AttentionMark attention={attention} />}
        >
          {isWaiting ? revealed(lastLine ?? "") : lastLine}
        </RowLink>
        {isWaiting && (
          <Button aria-expanded={isOpen} onClick={() => setOpenId(isOpen ? undefined : id)}>
            {isOpen ? "Hide" : "Review"}
          </Button>
        )}
        <IconButton
          icon={isArchive ? ArchiveRestore : Archive}
          label={isArchive ? "Move to the inbox" : "Archive"}
          onClick={() => run(() => move(conversation))}
        />
        {isOpen && <WaitingRequest client={client} agent={agent} conversation={conversation} />}
      </li>
    );
  }

  return (
    <>
      {status === "loading" && <Loading />}
      {status === "ready" && conversations.length === 0 && (
        <EmptyState title={isArchive ? "Nothing is archived" : "Nothing here"}>
          <p>An archived conversation comes back to the inbox as soon as anything happens in it.</p>
        </EmptyState>
      )}
      {inGroups(conversations).map(([heading, members]) => (
        <section key={heading} aria-label={heading}>
          <h2>{heading}</h2>
          <ul>{members.map(row)}</ul>
        </section>
      ))}
      {hasMore && (
        <Button tone="quiet" disabled={isBusy} onClick={() => run(view.loadMore)}>
          Show more
        </Button>
      )}
      <div className="inbox-foot" role="status">
        <Problem text={problem ?? error?.message} />
        {moved && (
          <div className="row">
            <span className="one-line grow">
              {moved.archived ? "Archived" : "Moved to the inbox"}: {moved.title ?? "Untitled"}
            </span>
            <Button onClick={() => run(() => move(moved, { isUndo: true }))}>Undo</Button>
            {moved.archived && <WorktreeNote client={client} conversation={moved} />}
          </div>
        )}
      </div>
    </>
  );
}
