import { lazy, type ReactNode, Suspense, useEffect, useLayoutEffect, useMemo, useState } from "react";
import { type Agent, type Client, isHost } from "../../client/index.js";
import { Chat } from "../chat/chat.js";
import { moveDraft } from "../chat/draft.js";
import type { Outbox } from "../chat/outbox.js";
import { Problem, useAction } from "../controls/action.js";
import { Boundary } from "../controls/boundary.js";
import { EmptyState, Loading, NeedsReload } from "../controls/empty-state.js";
import { useView } from "../controls/use-view.js";
import { useAttention } from "./attention.js";
import { RoomHeader } from "./room-header.js";
import { agentPath, continueAt, conversationPath, Link, navigate, PANES, type Pane, type Route } from "./route.js";
import { SidePane } from "./side-pane.js";
import { SidebarButton } from "./sidebar.js";
import { WorkspaceFacts } from "./workspace-facts.js";

const NewPage = lazy(() => import("../new/new-page.js"));
const ChangesPane = lazy(() => import("../changes/changes-pane.js"));
const TerminalPane = lazy(() => import("../terminal/terminal-pane.js"));
const CanvasPane = lazy(() => import("../canvas/canvas-pane.js"));

interface RoomProps {
  client: Client;
  outbox: Outbox;
  /** Missing while they load. */
  agents?: readonly Agent[];
  route: Route;
  onAgent(agentId: string): void;
  onAddAgent(name: string): void;
}

/** One conversation, or one that is about to begin, with its changes, the terminal or the canvas beside it. */
export function Room({ client, outbox, agents, route, onAgent, onAddAgent }: RoomProps): ReactNode {
  const { conversationId, pane } = route;
  const view = useMemo(
    () => (conversationId ? client.watchConversation(conversationId, { abridged: true }) : undefined),
    [client, conversationId],
  );
  const snapshot = useView(view);
  const conversation = snapshot?.conversation;
  // A conversation that has begun here stays on the screen while it loads, so that no key is lost.
  const [firstAgentId] = useState(route.agentId);
  const [at] = useState(route.at);
  const agentId = firstAgentId ?? conversation?.agentId;
  const agent = agents?.find(({ id }) => id === agentId);
  const news = useAttention(view, { title: conversation?.title ?? agent?.name, agentName: agent?.name ?? "The agent" });
  const opening = useAction();
  // A conversation is stored only when it gets its first prompt, or when its canvas is opened.
  useEffect(() => {
    if (conversationId) return;
    return outbox.onBegin((withAgentId, id) => {
      if (withAgentId !== agentId) return;
      moveDraft(agentId, id);
      continueAt(id, pane);
    });
  }, [outbox, agentId, conversationId, pane]);
  useEffect(() => () => void (firstAgentId && outbox.forgetNextConversation(firstAgentId)), [outbox, firstAgentId]);
  useLayoutEffect(() => void (agentId && onAgent(agentId)), [agentId, onAgent]);

  if (!agents || !agentId || snapshot?.error) {
    return (
      <>
        <header className="room-header bare">
          <SidebarButton />
        </header>
        {snapshot?.error ? <Missing isDeleted={snapshot.status === "deleted"} error={snapshot.error} /> : <Loading />}
      </>
    );
  }

  if (agent && isHost(agent) && !conversationId) {
    return (
      <Boundary fallback={<NeedsReload title="This page could not be shown" />}>
        <Suspense fallback={<Loading />}>
          <NewPage client={client} outbox={outbox} agents={agents} machine={agent} />
        </Suspense>
      </Boundary>
    );
  }

  const show = async (next?: Pane): Promise<void> => {
    if (conversationId) return navigate(conversationPath(conversationId, next));
    if (next !== "canvas") return navigate(agentPath(agentId, next));
    const id = await outbox.begin(outbox.nextConversation(agentId));
    // Unless the person has gone elsewhere meanwhile.
    if (location.pathname === conversationPath(id)) navigate(conversationPath(id, next), { replace: true });
  };

  const openPane = !agent || (pane !== "terminal" && !conversationId) ? undefined : pane;
  return (
    <>
      <RoomHeader
        client={client}
        agent={agent}
        conversation={conversation}
        pane={openPane}
        isWaiting={snapshot?.messages.some(({ approvals }) => approvals.some(({ state }) => state === "pending"))}
        onPane={(next) => opening.run(() => show(next))}
      />
      <WorkspaceFacts workspace={conversation?.workspace} />
      <Problem text={opening.problem} />
      <div className="room-body" data-pane={openPane}>
        <Chat
          client={client}
          outbox={outbox}
          agent={agent}
          conversationId={conversationId}
          view={view}
          snapshot={snapshot}
          at={at}
          // Keys that are meant for a terminal which is still loading must not become a prompt.
          takesFocus={openPane !== "terminal" && !at}
          onAddAgent={onAddAgent}
        />
        {openPane && (
          <SidePane label={PANES[openPane]}>
            <Boundary key={openPane} fallback={<NeedsReload title={`The ${openPane} could not be shown`} />}>
              <Suspense fallback={<Loading />}>
                {openPane === "changes" && conversationId ? (
                  <ChangesPane
                    client={client}
                    conversationId={conversationId}
                    isOnline={agent?.online}
                    messages={snapshot?.messages}
                  />
                ) : openPane === "canvas" && conversationId ? (
                  <CanvasPane client={client} agentId={agentId} canvasId={conversationId} />
                ) : (
                  <TerminalPane
                    client={client}
                    agentId={agentId}
                    conversationId={agent && isHost(agent) ? conversationId : undefined}
                  />
                )}
              </Suspense>
            </Boundary>
          </SidePane>
        )}
      </div>
      <span className="visually-hidden" role="status">
        {news}
      </span>
    </>
  );
}

function Missing({ isDeleted, error }: { isDeleted: boolean; error: Error }): ReactNode {
  return (
    <EmptyState title={isDeleted ? "This conversation is gone" : "The conversation could not be loaded"}>
      <p>{isDeleted ? "It has been deleted, or its address is wrong." : error.message}</p>
      <Link className="button" href="/">
        Go to the inbox
      </Link>
    </EmptyState>
  );
}
