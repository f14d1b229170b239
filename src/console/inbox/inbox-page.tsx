import { Archive, SquarePen } from "lucide-react";
import { lazy, type ReactNode, Suspense, useEffect, useMemo, useState } from "react";
import type { Agent, Client, ConversationListView } from "../../client/index.js";
import { Boundary } from "../controls/boundary.js";
import { Button } from "../controls/button.js";
import { Dialog } from "../controls/dialog.js";
import { Loading, NeedsReload } from "../controls/empty-state.js";
import { agentPath, INBOX_PATH, Link, navigate, useParameter } from "../shell/route.js";
import { SidebarButton } from "../shell/sidebar.js";
import { useTabTitle } from "../shell/waiting.js";
import { ConversationList } from "./conversation-list.js";
import "./inbox.css";

const SearchResults = lazy(() => import("./search-results.js"));

/** A search starts when typing has paused for this long. */
const PAUSE_MS = 250;

/** The filters live in the address, so that Back returns to them. An empty value removes one. */
function setParameter(name: string, value: string): void {
  const parameters = new URLSearchParams(location.search);
  if (value) parameters.set(name, value);
  else parameters.delete(name);
  navigate(parameters.size > 0 ? `${INBOX_PATH}?${parameters}` : INBOX_PATH, { replace: true });
}

function SearchField({ query }: { query: string }): ReactNode {
  const [text, setText] = useState(query);
  useEffect(() => setText((typed) => (typed.trim() === query ? typed : query)), [query]);
  useEffect(() => {
    const timer = setTimeout(() => setParameter("q", text.trim()), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return (
    <input
      className="field"
      type="search"
      aria-label="Search"
      placeholder="Search all conversations"
      maxLength={256}
      value={text}
      onChange={({ target }) => setText(target.value)}
    />
  );
}

function NewConversation({ agents, onAddAgent }: { agents: Agent[]; onAddAgent(): void }): ReactNode {
  const [isChoosing, setChoosing] = useState(false);
  function begin(): void {
    if (agents.length > 1) setChoosing(true);
    else if (agents[0]) navigate(agentPath(agents[0].id));
    else onAddAgent();
  }
  return (
    <>
      <Button tone="primary" onClick={begin}>
        <SquarePen /> New conversation
      </Button>
      {isChoosing && (
        <Dialog title="With which agent?" onClose={() => setChoosing(false)}>
          <ul className="sidebar-list">
            {agents.map(({ id, name, online }) => (
              <li key={id}>
                <Link href={agentPath(id)}>
                  <span className="presence" data-online={online} />
                  <span className="one-line">{name}</span>
                  {!online && <small className="muted">offline</small>}
                </Link>
              </li>
            ))}
          </ul>
        </Dialog>
      )}
    </>
  );
}

interface InboxPageProps {
  client: Client;
  agents: readonly Agent[];
  /** The view without a filter, which is live already. */
  inbox: ConversationListView;
  onAddAgent(): void;
}

/** The conversations with all agents, and the search through them. */
export function InboxPage({ client, agents, inbox, onAddAgent }: InboxPageProps): ReactNode {
  const query = useParameter("q") ?? "";
  const named = useParameter("agent");
  const agentId = agents.find(({ id }) => id === named)?.id;
  const archived = useParameter("archived") !== undefined;
  const view = useMemo(
    () => (agentId || archived ? client.watchInbox({ agentId, archived }) : inbox),
    [client, inbox, agentId, archived],
  );
  const heading = query ? "Search" : archived ? "Archive" : "Inbox";
  useTabTitle(heading);
  const partners = agents.filter(({ id, revoked }) => !revoked && id === (agentId ?? id));
  return (
    <>
      <header className="room-header inbox-header">
        <SidebarButton />
        <h1 className="room-title">{heading}</h1>
        <NewConversation agents={partners} onAddAgent={() => onAddAgent()} />
      </header>
      <div className="inbox">
        <search className="row">
          <SearchField query={query} />
          {!query && (
            <>
              <select
                className="field"
                aria-label="Agent"
                value={agentId ?? ""}
                onChange={({ target }) => setParameter("agent", target.value)}
              >
                <option value="">All agents</option>
                {agents.map(({ id, name }) => (
                  <option key={id} value={id}>
                    {name}
                  </option>
                ))}
              </select>
              <Button aria-pressed={archived} onClick={() => setParameter("archived", archived ? "" : "true")}>
                <Archive /> Archived
              </Button>
            </>
          )}
        </search>
        {query ? (
          <Boundary fallback={<NeedsReload title="The search could not be shown" />}>
            <Suspense fallback={<Loading />}>
              <SearchResults key={query} client={client} agents={agents} text={query} />
            </Suspense>
          </Boundary>
        ) : (
          <ConversationList key={heading} client={client} agents={agents} view={view} isArchive={archived} />
        )}
      </div>
    </>
  );
}
