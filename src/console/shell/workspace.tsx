import { Plus } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useMemo, useState } from "react";
import type { Client } from "../../client/index.js";
import { Outbox } from "../chat/outbox.js";
import { Button } from "../controls/button.js";
import { EmptyState, Loading } from "../controls/empty-state.js";
import { useView } from "../controls/use-view.js";
import { AddAgent } from "../dialogs/add-agent.js";
import { ConnectionBanner } from "./connection-banner.js";
import { Room } from "./room.js";
import { agentPath, navigate, useRoute } from "./route.js";
import { Sidebar, SidebarButton } from "./sidebar.js";
import "./shell.css";
import "./sidebar.css";

/** What the owner sees: the agents and their conversations beside the one that is open. */
export function Workspace({ client }: { client: Client }): ReactNode {
  const { agents, status, error, connection } = useView(useMemo(() => client.watchAgents(), [client]));
  const outbox = useMemo(() => new Outbox(client), [client]);
  const route = useRoute();
  const [adding, setAdding] = useState<{ name?: string }>();
  const addAgent = useCallback((name?: string) => setAdding({ name }), []);
  // A conversation names its agent only once it has loaded. Until then the sidebar stays as it was.
  const [lastAgentId, setLastAgentId] = useState<string>();
  const agent = agents.find(({ id }) => id === (route.agentId ?? lastAgentId));

  const hasRoom = route.conversationId !== undefined || (route.agentId !== undefined && agent !== undefined);
  const homeAgentId = hasRoom || adding ? undefined : (agents.find(({ online }) => online) ?? agents[0])?.id;
  useEffect(() => {
    if (homeAgentId) navigate(agentPath(homeAgentId), { replace: true });
  }, [homeAgentId]);

  function lobby(): ReactNode {
    if (error) {
      return (
        <EmptyState title="The hub does not answer">
          <p>{error.message}</p>
        </EmptyState>
      );
    }
    if (status === "loading" || agents.length > 0) return <Loading />;
    return (
      <EmptyState title="Welcome to Waggle">
        <p>
          Connect an agent from any machine. Then talk to it, watch its terminal and draw with it, from wherever you
          are.
        </p>
        <Button tone="primary" onClick={() => addAgent()}>
          <Plus /> Add your first agent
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
            key={route.conversationId ?? route.agentId}
            client={client}
            outbox={outbox}
            agents={status === "ready" ? agents : undefined}
            route={route}
            onAgent={setLastAgentId}
            onAddAgent={addAgent}
          />
        ) : (
          <>
            <header className="room-header bare">
              <SidebarButton />
            </header>
            {lobby()}
          </>
        )}
      </main>
      {adding && <AddAgent client={client} agents={agents} name={adding.name} onClose={() => setAdding(undefined)} />}
    </>
  );
}
