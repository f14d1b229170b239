import {
  Download,
  Eraser,
  FileDiff,
  GitFork,
  Hash,
  MessageSquare,
  Pencil,
  Shapes,
  Share2,
  SquareTerminal,
  Trash2,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import { type Agent, type Client, type Conversation, newIdempotencyKey } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { CopyLine } from "../controls/copy-line.js";
import { Ask, Dialog } from "../controls/dialog.js";
import { Menu } from "../controls/menu.js";
import { lazyDialog } from "../dialogs/lazy-dialog.js";
import { NameField } from "../dialogs/name-field.js";
import { useExport } from "../dialogs/use-export.js";
import { agentPath, conversationPath, navigate, type Pane } from "./route.js";
import { SidebarButton } from "./sidebar.js";

const Sharing = lazyDialog(() => import("../dialogs/sharing.js"));

const VIEWS = [
  { pane: undefined, label: "Chat", icon: MessageSquare },
  { pane: "changes", label: "Changes", icon: FileDiff },
  { pane: "terminal", label: "Terminal", icon: SquareTerminal },
  { pane: "canvas", label: "Canvas", icon: Shapes },
] as const;

interface RoomHeaderProps {
  client: Client;
  /** Missing once it has been revoked. */
  agent?: Agent;
  conversation?: Conversation;
  pane?: Pane;
  /** Whether an approval waits in the chat, which a pane may be covering. */
  isWaiting?: boolean;
  onPane(pane?: Pane): void;
}

/** The conversation's title, the choice of view, and what can be done with the conversation. */
export function RoomHeader({ client, agent, conversation, pane, isWaiting, onPane }: RoomHeaderProps): ReactNode {
  const isOffered = {
    changes: conversation && agent?.capabilities.includes("changes/list"),
    terminal: agent?.capabilities.includes("terminal"),
    canvas: true,
  };
  return (
    <header className="room-header">
      <SidebarButton />
      <div className="room-title">
        <h1 className="one-line">{conversation ? (conversation.title ?? "Untitled") : "New conversation"}</h1>
        <span className="room-agent">
          <span className="presence" data-online={agent?.online} />
          <span className="one-line">
            {agent ? `${agent.name}${agent.online ? "" : " · offline"}` : "Revoked agent"}
          </span>
          {conversation?.sessionId && (
            <code className="room-session one-line" title="The agent's session id">
              {conversation.sessionId}
            </code>
          )}
        </span>
      </div>
      {agent && (
        <fieldset className="views" aria-label="View">
          {VIEWS.filter((view) => !view.pane || view.pane === pane || isOffered[view.pane]).map(
            ({ icon: Icon, ...view }) => (
              <Button
                key={view.label}
                tone="quiet"
                aria-label={view.label}
                aria-pressed={view.pane === pane}
                data-waiting={(isWaiting && pane && !view.pane) || undefined}
                onClick={() => onPane(view.pane === pane ? undefined : view.pane)}
              >
                <Icon /> <span>{view.label}</span>
              </Button>
            ),
          )}
        </fieldset>
      )}
      {conversation && <Actions client={client} agent={agent} conversation={conversation} />}
    </header>
  );
}

function Fork({
  client,
  conversationId,
  onClose,
}: {
  client: Client;
  conversationId: string;
  onClose(): void;
}): ReactNode {
  // Trying again after a lost answer must not make a second fork.
  const [idempotencyKey] = useState(newIdempotencyKey);
  const fork = async (): Promise<void> =>
    navigate(conversationPath((await client.forkConversation(conversationId, { idempotencyKey })).id));
  return (
    <Ask title="Fork this conversation?" verb="Fork" onSubmit={fork} onClose={onClose}>
      <p>A new conversation goes on from here, with the same messages, files and settings. Its canvas starts empty.</p>
    </Ask>
  );
}

function Actions({
  client,
  agent,
  conversation,
}: {
  client: Client;
  agent?: Agent;
  conversation: Conversation;
}): ReactNode {
  const { id, agentId, title, sessionId } = conversation;
  const mayFork = sessionId && agent?.capabilities.includes("sessions/fork");
  const [dialog, setDialog] = useState<"share" | "session" | "fork" | "rename" | "clear" | "delete">();
  const { save, failure } = useExport(client, conversation);
  const onClose = (): void => setDialog(undefined);

  async function remove(): Promise<void> {
    await client.deleteConversation(id);
    navigate(agentPath(agentId), { replace: true });
  }

  return (
    <>
      {failure}
      <Menu
        label="Conversation actions"
        items={[
          { label: "Share…", icon: Share2, choose: () => setDialog("share") },
          { label: "Rename…", icon: Pencil, choose: () => setDialog("rename") },
          ...(mayFork ? [{ label: "Fork…", icon: GitFork, choose: () => setDialog("fork") }] : []),
          ...(sessionId ? [{ label: "Session id…", icon: Hash, choose: () => setDialog("session") }] : []),
          { label: "Export as Markdown", icon: Download, choose: save },
          { label: "Clear…", icon: Eraser, choose: () => setDialog("clear") },
          { label: "Delete…", icon: Trash2, isDangerous: true, choose: () => setDialog("delete") },
        ]}
      />
      {dialog === "share" && <Sharing client={client} conversationId={id} onClose={onClose} />}
      {dialog === "session" && sessionId && (
        <Dialog title="The agent's session" onClose={onClose}>
          <p className="muted">With this id, the agent can resume the conversation in its own terminal.</p>
          <CopyLine text={sessionId} label="Copy session id" />
        </Dialog>
      )}
      {dialog === "fork" && <Fork client={client} conversationId={id} onClose={onClose} />}
      {dialog === "rename" && (
        <Ask
          title="Rename this conversation"
          verb="Rename"
          onSubmit={(to) => client.renameConversation(id, to)}
          onClose={onClose}
        >
          <NameField label="Title" defaultValue={title} />
        </Ask>
      )}
      {dialog === "clear" && (
        <Ask
          title="Clear this conversation?"
          verb="Clear"
          tone="danger"
          onSubmit={() => client.clearConversation(id)}
          onClose={onClose}
        >
          <p>Every message is removed for good, and the agent starts afresh. The canvas stays.</p>
        </Ask>
      )}
      {dialog === "delete" && (
        <Ask title="Delete this conversation?" verb="Delete" tone="danger" onSubmit={remove} onClose={onClose}>
          <p>Its messages, files, share links and canvas are removed for good.</p>
        </Ask>
      )}
    </>
  );
}
