import { CircleCheck, LoaderCircle } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Agent, Client } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { CopyLine } from "../controls/copy-line.js";
import { Dialog, Question } from "../controls/dialog.js";
import { agentPath, navigate } from "../shell/route.js";
import { NameField } from "./name-field.js";

interface AddAgentProps {
  client: Client;
  agents: readonly Agent[];
  /** The name of an agent that was added but has never connected. */
  name?: string;
  onClose(): void;
}

/** Asks for a name, shows the command that enrols the agent, and tells when it has connected. */
export default function AddAgent({ client, agents, name, onClose }: AddAgentProps): ReactNode {
  const [added, setAdded] = useState<{ id: string; name: string; command: string }>();

  async function add(name: string): Promise<void> {
    const { hubUrl } = await client.me();
    const { id, enrollToken } = await client.addAgent({ name });
    setAdded({ id, name, command: `waggle run --hub ${hubUrl} --token ${enrollToken} -- <agent command>` });
    navigate(agentPath(id));
  }

  const isOnline = agents.some(({ id, online }) => online && id === added?.id);
  return (
    <Dialog title={added ? `Connect ${added.name}` : "Add an agent"} onClose={onClose}>
      {added ? (
        <>
          <p>
            Run this on the agent's machine, in the folder where it should work. End it with the command that starts
            your ACP agent.
          </p>
          <CopyLine text={added.command} label="Copy command" />
          <p className="muted">
            The token works once, for 15 minutes. An agent of your own takes it as the <code>enrollToken</code> of{" "}
            <code>serveAgent</code>.
          </p>
          <footer className="row">
            {isOnline ? <CircleCheck color="var(--success)" /> : <LoaderCircle className="spin muted" />}
            <span className="grow" role="status">
              {isOnline ? "Connected" : "Waiting for it to connect…"}
            </span>
            <Button tone={isOnline ? "primary" : undefined} onClick={onClose}>
              Done
            </Button>
          </footer>
        </>
      ) : (
        <Question verb="Get the command" onSubmit={add} onCancel={onClose}>
          <p className="muted">An agent runs wherever its work is, and dials out to this hub.</p>
          <NameField label="Name" placeholder="build-bot" defaultValue={name} />
        </Question>
      )}
    </Dialog>
  );
}
