import { Inbox, LogOut, MonitorSmartphone, PanelLeft, Plus, SquarePen, Unplug } from "lucide-react";
import { lazy, memo, type ReactNode, Suspense, useMemo, useState } from "react";
import type { Agent, Client } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button, IconButton } from "../controls/button.js";
import { Ask } from "../controls/dialog.js";
import { Brand } from "../controls/empty-state.js";
import { Menu } from "../controls/menu.js";
import { useView } from "../controls/use-view.js";
import { NotificationsButton } from "../notifications/bell.js";
import { endSession, sessionView } from "../session/session.js";
import { agentPath, conversationPath, INBOX_PATH, Link } from "./route.js";
import { ThemeButton } from "./theme-choice.js";
import { AttentionMark, WaitingBadge } from "./waiting.js";

const Devices = lazy(() => import("../dialogs/devices.js"));

const SIDEBAR_ID = "sidebar";
const COUNT_ID = "waiting-count";

interface SidebarProps {
  client: Client;
  agents: readonly Agent[];
  agent?: Agent;
  conversationId?: string;
  isInbox: boolean;
  onAddAgent(): void;
}

/** Opens the sidebar on a screen that is too narrow to show it all the time. */
export function SidebarButton(): ReactNode {
  return (
    <span className="sidebar-button">
      <IconButton
        icon={PanelLeft}
        label="Agents and conversations"
        aria-describedby={COUNT_ID}
        popoverTarget={SIDEBAR_ID}
      />
      <WaitingBadge id={COUNT_ID} />
    </span>
  );
}

/** The agents, and the conversations of the chosen one. It is a popover only so that it can be a drawer. */
export const Sidebar = memo(function Sidebar(props: SidebarProps): ReactNode {
  const { client, agents, agent, conversationId, isInbox, onAddAgent } = props;
  const [revoking, setRevoking] = useState<Agent>();
  const [isLeaving, setLeaving] = useState(false);
  const [showsDevices, setShowsDevices] = useState(false);
  const session = sessionView.getSnapshot();
  return (
    <nav id={SIDEBAR_ID} className="sidebar" popover="auto" aria-label="Agents and conversations">
      <Brand />
      <ul className="sidebar-list places">
        <li>
          <Link href={INBOX_PATH} aria-current={isInbox && "page"}>
            <Inbox /> Inbox <WaitingBadge />
          </Link>
        </li>
      </ul>
      <div className="sidebar-heading">
        <h2>Agents</h2>
        <IconButton icon={Plus} label="Add agent" onClick={() => onAddAgent()} />
      </div>
      <ul className="sidebar-list agents" aria-label="Agents">
        {agents
          .filter(({ revoked }) => !revoked)
          .map((one) => (
            <li key={one.id}>
              <Link href={agentPath(one.id)} aria-current={one === agent}>
                <span
                  className="presence"
                  data-online={one.online}
                  role="img"
                  aria-label={one.online ? "online" : "offline"}
                />
                <span className="one-line">{one.name}</span>
              </Link>
              <Menu
                label={`Actions for ${one.name}`}
                items={[{ label: "Revoke…", icon: Unplug, isDangerous: true, choose: () => setRevoking(one) }]}
              />
            </li>
          ))}
        {agents
          .filter(({ revoked }) => revoked)
          .map((one) => (
            <li key={one.id} className="muted">
              <Link href={agentPath(one.id)} aria-current={one === agent}>
                <span className="presence" />
                <span className="one-line">{one.name}</span>
                <small>revoked</small>
              </Link>
            </li>
          ))}
      </ul>
      {agent && <Conversations key={agent.id} client={client} agent={agent} openId={conversationId} />}
      <footer className="row">
        <ThemeButton />
        <NotificationsButton />
        <IconButton icon={MonitorSmartphone} label="Devices" onClick={() => setShowsDevices(true)} />
        <span className="grow" />
        <IconButton icon={LogOut} label="Sign out" onClick={() => setLeaving(true)} />
      </footer>
      <button type="button" className="scrim" aria-label="Close" popoverTarget={SIDEBAR_ID} />
      {revoking && (
        <Ask
          title={`Revoke ${revoking.name}?`}
          verb="Revoke"
          tone="danger"
          onSubmit={() => client.revokeAgent(revoking.id)}
          onClose={() => setRevoking(undefined)}
        >
          <p>
            It is disconnected now, and its key stops working for good. Its conversations stay in this list, and their
            share links keep working, until you revoke the links or delete the conversations.
          </p>
        </Ask>
      )}
      {showsDevices && session.kind === "owner" && (
        <Suspense>
          <Devices credential={session.credential} onClose={() => setShowsDevices(false)} />
        </Suspense>
      )}
      {isLeaving && (
        <Ask title="Sign out?" verb="Sign out" onSubmit={endSession} onClose={() => setLeaving(false)}>
          <p>
            Your agents keep working. Drafts and anything not yet sent are removed from this browser. To come back, you
            need a new link from <code>waggle link</code>.
          </p>
        </Ask>
      )}
    </nav>
  );
});

function Conversations({ client, agent, openId }: { client: Client; agent: Agent; openId?: string }): ReactNode {
  const agentId = agent.id;
  const view = useMemo(() => client.watchConversations(agentId), [client, agentId]);
  const { conversations, hasMore, status, error } = useView(view);
  const { run, isBusy, problem } = useAction();
  return (
    <>
      <div className="sidebar-heading">
        <h2>Conversations</h2>
        {!agent.revoked && (
          <Link
            className="icon-button"
            href={agentPath(agentId)}
            aria-label="New conversation"
            title="New conversation"
          >
            <SquarePen />
          </Link>
        )}
      </div>
      <ul className="sidebar-list" aria-label="Conversations">
        {conversations.map(({ id, title = "Untitled", attention }) => (
          <li key={id}>
            <Link href={conversationPath(id)} title={title} aria-current={id === openId && "page"}>
              <span className="one-line">{title}</span>
              <AttentionMark attention={attention} />
            </Link>
          </li>
        ))}
        {hasMore && (
          <li>
            <Button tone="quiet" disabled={isBusy} onClick={() => run(view.loadMore)}>
              Show more
            </Button>
          </li>
        )}
      </ul>
      {status === "ready" && conversations.length === 0 && <p className="sidebar-note">None yet</p>}
      <Problem text={problem ?? error?.message} />
    </>
  );
}
