import { Plus } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useMemo, useState } from "react";
import type { Client } from "../../client/index.js";
import { removeAbandonedFiles } from "../chat/draft.js";
import { Outbox } from "../chat/outbox.js";
import { Button } from "../controls/button.js";
import { EmptyState, Loading } from "../controls/empty-state.js";
import { useView } from "../controls/use-view.js";
import { lazyDialog } from "../dialogs/lazy-dialog.js";
import { ConnectionBanner } from "./connection-banner.js";
import { Room } from "./room.js";
import { agentPath, navigate, useRoute } from "./route.js";
import { Sidebar, SidebarButton } from "./sidebar.js";
import "./shell.css";
import "./sidebar.css";

const AddAgent = lazyDialog(() => import("../dialogs/add-agent.js"));

/** What the owner sees: the agents and their conversations beside the one that is open. */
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
  const route = useRoute();
  const [adding, setAdding] = useState<{ name?: string }>();
  const addAgent = useCallback((name?: string) => setAdding({ name }), []);
  // A conversation names its agent only once it has loaded. Until then the sidebar stays as it was.
  const [lastAgentId, setLastAgentId] = useState<string>();
  const agent = agents.find(({ id }) => id === (route.agentId ?? lastAgentId));

  const namedAgent = route.agentId === undefined ? undefined : agent;
  const hasRoom = route.conversationId !== undefined || (namedAgent !== undefined && !namedAgent.revoked);
  const homeAgent = liveAgents.find(({ online }) => online) ?? liveAgents[0];
  const homeAgentId = hasRoom || namedAgent || adding ? undefined : homeAgent?.id;
  useEffect(() => {
    if (homeAgentId) navigate(agentPath(homeAgentId), { replace: true });
  }, [homeAgentId]);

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
    if (isLoading || liveAgents.length > 0) return <Loading />;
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

  return (
    <>
      <Sidebar
        client={client}
        agents={agents}
        agent={agent}
        conversationId={route.conversationId}
        onAddAgent={addAgent}
      />
      <main className="room">
        <ConnectionBanner client={client} connection={connection} />
        {hasRoom && !error ? (
          <Room
            key={route.visit}
            client={client}
            outbox={outbox}
            agents={status === "ready" ? liveAgents : undefined}
            route={route}
            onAgent={setLastAgentId}
            onAddAgent={addAgent}
          />
        ) : (
          <>
            <header className="room-header bare">
              <SidebarButton />
            </header>
            {withoutRoom()}
          </>
        )}
      </main>
      {adding && <AddAgent client={client} agents={agents} name={adding.name} onClose={() => setAdding(undefined)} />}
    </>
  );
}
