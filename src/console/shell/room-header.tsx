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
import type { Agent, Client, Conversation } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { Menu } from "../controls/menu.js";
import type { ConversationDialogName } from "../dialogs/conversation-dialog.js";
import { lazyDialog } from "../dialogs/lazy-dialog.js";
import { useExport } from "../dialogs/use-export.js";
import type { Pane } from "./route.js";
import { SidebarButton } from "./sidebar.js";

const ConversationDialog = lazyDialog(() => import("../dialogs/conversation-dialog.js"));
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

function Actions({
  client,
  agent,
  conversation,
}: {
  client: Client;
  agent?: Agent;
  conversation: Conversation;
}): ReactNode {
  const { id, sessionId } = conversation;
  const mayFork = sessionId && agent?.capabilities.includes("sessions/fork");
  const [dialog, setDialog] = useState<"share" | ConversationDialogName>();
  const { save, failure } = useExport(client, conversation);
  const onClose = (): void => setDialog(undefined);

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
      {dialog && dialog !== "share" && (
        <ConversationDialog dialog={dialog} client={client} conversation={conversation} onClose={onClose} />
      )}
    </>
  );
}
