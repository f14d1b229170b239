import { Plus } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useMemo, useState, useSyncExternalStore } from "react";
import type { Client } from "../../client/index.js";
import { uploadSavedEdits } from "../canvas/upload-saved-edits.js";
import { removeAbandonedFiles } from "../chat/draft.js";
import { Outbox } from "../chat/outbox.js";
import { Button } from "../controls/button.js";
import { EmptyState, Loading } from "../controls/empty-state.js";
import { useView } from "../controls/use-view.js";
import { lazyDialog } from "../dialogs/lazy-dialog.js";
import { InboxPage } from "../inbox/inbox-page.js";
import { followInbox } from "../notifications/follow-inbox.js";
import { ConnectionBanner } from "./connection-banner.js";
import { Room } from "./room.js";
import { agentPath, INBOX_PATH, navigate, useRoute } from "./route.js";
import { Sidebar, SidebarButton } from "./sidebar.js";
import { countWaiting, useTabTitle, WaitingCount } from "./waiting.js";
import "./shell.css";
import "./sidebar.css";

const AddAgent = lazyDialog(() => import("../dialogs/add-agent.js"));

/** Every load of the console reads one page, also on a slow link. */
const INBOX_PAGE_SIZE = 20;

/** What the owner sees: the agents and their conversations beside the inbox or the one that is open. */
export function Workspace({ client }: { client: Client }): ReactNode {
  const view = useMemo(() => client.watchAgents({ includeRevoked: true }), [client]);
  const { agents, status, error, connection } = useView(view);
  const liveAgents = useMemo(() => agents.filter(({ revoked }) => !revoked), [agents]);
  const outbox = useMemo(() => new Outbox(client), [client]);
  // It must send, and hear of what other tabs discard, also while no chat is on the screen. It waits for the
  // agents, since the room that follows a conversation as it begins appears only with them.
  const isLoading = status === "loading";
  useEffect(() => (isLoading ? undefined : outbox.subscribe(() => {})), [outbox, isLoading]);
  useEffect(() => void removeAbandonedFiles(), []);
  useEffect(() => void uploadSavedEdits(client), [client]);
  const inbox = useMemo(() => client.watchInbox({ pageSize: INBOX_PAGE_SIZE }), [client]);
  // Not through `useView`: a hidden page draws no frames, and its title must still count.
  const waiting = useSyncExternalStore(inbox.subscribe, () => countWaiting(inbox.getSnapshot().conversations));
  const hasConversations = useSyncExternalStore(inbox.subscribe, () => {
    const { status, conversations } = inbox.getSnapshot();
    return status === "loading" ? undefined : conversations.length > 0;
  });
  useEffect(() => followInbox(inbox, view), [inbox, view]);
  const route = useRoute();
  const [adding, setAdding] = useState<{ name?: string }>();
  const addAgent = useCallback((name?: string) => setAdding({ name }), []);
  // A conversation names its agent only once it has loaded. Until then the sidebar stays as it was.
  const [lastAgentId, setLastAgentId] = useState<string>();
  const agent = route.isInbox ? undefined : agents.find(({ id }) => id === (route.agentId ?? lastAgentId));

  const namedAgent = route.agentId === undefined ? undefined : agent;
  const hasRoom = route.conversationId !== undefined || (namedAgent !== undefined && !namedAgent.revoked);
  const homeAgent = liveAgents.find(({ online }) => online) ?? liveAgents[0];
  // Someone who has no conversation yet lands where they can type.
  const home = hasConversations ? INBOX_PATH : hasConversations === false && homeAgent && agentPath(homeAgent.id);
  const isUndecided = route.agentId !== undefined && status !== "ready";
  const destination = !(hasRoom || namedAgent || adding || route.isInbox || isUndecided) && home;
  useEffect(() => {
    if (destination) navigate(destination, { replace: true });
  }, [destination]);

  function withoutRoom(): ReactNode {
    if (error) {
      return (
        <EmptyState title="The hub does not answer">
          <p>{error.message}</p>
        </EmptyState>
      );
    }
    if (namedAgent?.revoked) {
      return (
        <EmptyState title={`${namedAgent.name} has been revoked`}>
          <p>
            Its conversations are in the sidebar, where you can read, export, unshare and delete them. It leaves the
            list with the last of them.
          </p>
        </EmptyState>
      );
    }
    if (isLoading || hasConversations !== false || liveAgents.length > 0) return <Loading />;
    return (
      <EmptyState title="Welcome to Waggle">
        <p>
          Connect an agent from any machine. Then talk to it, watch its terminal and draw with it, from wherever you
          are.
        </p>
        <Button tone="primary" onClick={() => addAgent()}>
          <Plus /> {agents.length > 0 ? "Add an agent" : "Add your first agent"}
        </Button>
      </EmptyState>
    );
  }

  function page(): ReactNode {
    if (hasRoom && !error) {
      return (
        <Room
          key={route.visit}
          client={client}
          outbox={outbox}
          agents={status === "ready" ? liveAgents : undefined}
          route={route}
          onAgent={setLastAgentId}
          onAddAgent={addAgent}
        />
      );
    }
    if (!route.isInbox || error) return <BarePage>{withoutRoom()}</BarePage>;
    return <InboxPage client={client} agents={agents} inbox={inbox} onAddAgent={addAgent} />;
  }

  return (
    <WaitingCount value={waiting}>
      <Sidebar
        client={client}
        agents={agents}
        agent={agent}
        conversationId={route.conversationId}
        isInbox={route.isInbox}
        onAddAgent={addAgent}
      />
      <main className="room">
        <ConnectionBanner client={client} connection={connection} />
        {page()}
      </main>
      {adding && <AddAgent client={client} agents={agents} name={adding.name} onClose={() => setAdding(undefined)} />}
    </WaitingCount>
  );
}

function BarePage({ children }: { children: ReactNode }): ReactNode {
  useTabTitle();
  return (
    <>
      <header className="room-header bare">
        <SidebarButton />
      </header>
      {children}
    </>
  );
}
