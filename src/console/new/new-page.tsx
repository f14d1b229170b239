import { ChevronDown } from "lucide-react";
import { type ReactNode, useCallback } from "react";
import { type Agent, type Client, isHost } from "../../client/index.js";
import type { Outbox } from "../chat/outbox.js";
import { agentPath, navigate } from "../shell/route.js";
import { SidebarButton } from "../shell/sidebar.js";
import { AnswerState } from "./answer-state.js";
import { StartForm } from "./start-form.js";
import { useAnswer } from "./use-answer.js";
import "./new-page.css";

interface NewPageProps {
  client: Client;
  outbox: Outbox;
  agents: readonly Agent[];
  machine: Agent;
}

/** Where a conversation with a host begins. */
export default function NewPage({ client, outbox, agents, machine }: NewPageProps): ReactNode {
  return (
    <>
      <header className="room-header">
        <SidebarButton />
        <h1 className="room-title">New conversation</h1>
      </header>
      <div className="new-page">
        <div>
          <label htmlFor="new-machine">Machine</label>
          <select
            id="new-machine"
            className="field"
            value={machine.id}
            onChange={({ target }) => navigate(agentPath(target.value), { replace: true })}
          >
            {agents.filter(isHost).map(({ id, name, online }) => (
              <option key={id} value={id}>
                {online ? name : `${name} (offline)`}
              </option>
            ))}
          </select>
          <ChevronDown />
        </div>
        {machine.online ? (
          <OnlineMachine client={client} outbox={outbox} machine={machine} />
        ) : (
          <p role="status">
            <bdi>{machine.name}</bdi> is offline. Wake it, or start <code>waggle host</code> there, and this page goes
            on by itself.
          </p>
        )}
      </div>
    </>
  );
}

function OnlineMachine({ client, outbox, machine }: Omit<NewPageProps, "agents">): ReactNode {
  const host = useAnswer(
    useCallback((signal: AbortSignal) => client.getHost(machine.id, { signal }), [client, machine.id]),
  );
  if (host.value) return <StartForm client={client} outbox={outbox} machine={machine} host={host.value} />;
  return <AnswerState answer={host} waiting="Looking for its folders…" />;
}
