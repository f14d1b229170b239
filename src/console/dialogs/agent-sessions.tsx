import { LoaderCircle } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useRef, useState } from "react";
import type { Agent, AgentSession, AgentSessionPage, Client, SessionPlace } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { Dialog } from "../controls/dialog.js";
import { conversationPath, navigate } from "../shell/route.js";
import { dateText } from "./date-text.js";
import "./agent-sessions.css";

/** Lists the sessions that an agent keeps by itself, and opens one as a conversation. */
export default function AgentSessions({
  client,
  agent,
  place,
  onClose,
}: {
  client: Client;
  agent: Agent;
  /** For a host: whose sessions, and in which folder. */
  place?: SessionPlace;
  onClose(): void;
}): ReactNode {
  const [page, setPage] = useState<AgentSessionPage>();
  const [openingId, setOpeningId] = useState<string>();
  const { run, isBusy, problem } = useAction();
  const list = useRef<HTMLUListElement>(null);
  const { folder, agent: coder } = place ?? {};
  const load = useCallback(
    (before?: AgentSessionPage) =>
      run(async () => {
        const { sessions, nextCursor } = await client.listSessions(agent.id, {
          cursor: before?.nextCursor,
          folder,
          agent: coder,
        });
        const byId = new Map([...(before?.sessions ?? []), ...sessions].map((session) => [session.id, session]));
        setPage({ sessions: [...byId.values()], nextCursor });
      }),
    [run, client, agent.id, folder, coder],
  );
  useEffect(() => void load(), [load]);

  async function open({ id, title }: AgentSession): Promise<void> {
    setOpeningId(id);
    const conversation = await client
      .continueSession(agent.id, id, { title, ...place })
      .finally(() => setOpeningId(undefined));
    // Unless the person has closed the dialog meanwhile.
    if (list.current) navigate(conversationPath(conversation.id));
  }

  return (
    <Dialog title="Continue a session" onClose={onClose}>
      <p className="muted">
        {page?.sessions.length === 0
          ? `${coder ?? agent.name} has no sessions in its folder yet.`
          : "Go on here with a session from the terminal. Close it there first, since the two would not see each other."}
      </p>
      <ul ref={list} className="agent-sessions" aria-label="Sessions">
        {page?.sessions.map((session) => (
          <li key={session.id}>
            <button type="button" className="row" disabled={isBusy} onClick={() => run(() => open(session))}>
              <span className="grow">
                <bdi className="one-line">{session.title ?? session.id}</bdi>
                <small className="muted">
                  {[
                    session.updatedAt && dateText(session.updatedAt),
                    session.conversationId && "Already a conversation",
                  ]
                    .filter(Boolean)
                    .join(" · ")}
                </small>
              </span>
              {openingId === session.id && <LoaderCircle className="spin" />}
            </button>
          </li>
        ))}
      </ul>
      {!page && isBusy && <LoaderCircle className="spin muted" role="status" aria-label="Loading" />}
      <Problem text={problem} />
      {(page ? page.nextCursor : problem) && (
        <Button disabled={isBusy} onClick={() => load(page)}>
          {page ? "Show more" : "Try again"}
        </Button>
      )}
    </Dialog>
  );
}
