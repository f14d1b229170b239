import { type ReactNode, useMemo, useState } from "react";
import type { Agent, Client, ConversationSnapshot, ConversationView, Message } from "../../client/index.js";
import { canEdit, isHost, takesSteering } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { EmptyState } from "../controls/empty-state.js";
import { useView } from "../controls/use-view.js";
import { lazyDialog } from "../dialogs/lazy-dialog.js";
import type { Route } from "../shell/route.js";
import { ChatContext } from "./chat-context.js";
import { Composer } from "./composer.js";
import { promptContent } from "./message-content.js";
import type { Outbox } from "./outbox.js";
import type { PathSearch } from "./path-suggestions.js";
import { Queue } from "./queue.js";
import { SettingsBar } from "./settings-bar.js";
import { Transcript } from "./transcript.js";
import { type NewPrompt, placeOf } from "./unsent.js";
import { useMarkRead } from "./use-mark-read.js";
import { useOffer } from "./use-offer.js";
import { useTurnActions } from "./use-turn-actions.js";

const AgentSessions = lazyDialog(() => import("../dialogs/agent-sessions.js"));

const NO_MESSAGES: Message[] = [];

interface ChatProps {
  client: Client;
  outbox: Outbox;
  agent?: Agent;
  /** These three are missing until the conversation has begun. */
  conversationId?: string;
  view?: ConversationView;
  snapshot?: ConversationSnapshot;
  at?: Route["at"];
  /** Whether the composer takes the keyboard when it appears. */
  takesFocus: boolean;
  onAddAgent(name: string): void;
}

/** The owner's chat: the transcript, the prompts that wait, and the composer. */
export function Chat({
  client,
  outbox,
  agent,
  conversationId = "",
  view,
  snapshot,
  at,
  takesFocus,
  onAddAgent,
}: ChatProps): ReactNode {
  const place = conversationId || agent?.id || "";
  const workspace = snapshot?.conversation?.workspace;
  const agentName = agent ? (workspace ? `${workspace.agent} on ${agent.name}` : agent.name) : "The agent";
  const [turnActions, turnDialog] = useTurnActions(
    client,
    view,
    !!agent && canEdit(agent, snapshot?.conversation ?? {}),
  );
  const facts = useMemo(
    () => ({
      ...turnActions,
      client,
      conversationId,
      agentName,
      isAgentOffline: !agent?.online,
      mayAct: !!agent,
      async resend(prompt: Message) {
        const whole = prompt.omitted?.content ? await client.getMessage(conversationId, prompt.id) : prompt;
        const { text, attachments } = promptContent(whole);
        void outbox.add({ conversationId }, { text, attachmentIds: attachments.map(({ id }) => id) });
      },
    }),
    [client, outbox, conversationId, agent, agentName, turnActions],
  );
  const all = snapshot?.messages ?? NO_MESSAGES;
  const { messages, running, queued } = useMemo(() => separateQueue(all), [all]);
  const unsent = useView(outbox).filter(({ to }) => placeOf(to) === place);
  const { settings, commands, choose } = useOffer(client, outbox, agent?.id, conversationId);
  const shown = useMarkRead<HTMLElement>(client, snapshot);

  const send = (prompt: NewPrompt): Promise<void> =>
    outbox.add(conversationId ? { conversationId } : outbox.nextConversation(place), prompt);

  return (
    <ChatContext value={facts}>
      <section ref={shown} className="chat" aria-label="Chat">
        <Transcript view={view} messages={messages} hasOlder={snapshot?.hasOlder} sentKey={outbox.lastAddedKey} at={at}>
          {agent && unsent.length === 0 && snapshot?.status !== "loading" ? (
            <Greeting client={client} agent={agent} name={workspace?.agent ?? agent.name} onAddAgent={onAddAgent} />
          ) : (
            <div className="empty-state" />
          )}
        </Transcript>
        <div className="chat-foot">
          {snapshot?.conversation?.copying && (
            <p className="chat-note" role="status">
              Its history is being copied. If it is a session from the terminal and that has stopped, continue it again.
            </p>
          )}
          <Queue queued={queued} running={running} unsent={unsent} outbox={outbox} />
          {agent ? (
            <Composer
              place={place}
              commands={commands}
              findPaths={pathSearch(client, agent, conversationId || undefined)}
              runningId={running?.id}
              isStopping={running?.stopRequested}
              canSteer={running && takesSteering(running)}
              takesFocus={takesFocus}
              onSend={send}
            />
          ) : (
            <p className="chat-note">This agent has been revoked, so the conversation can only be read.</p>
          )}
          {agent && (
            <SettingsBar
              agentName={agentName}
              settings={settings}
              usage={snapshot?.conversation?.usage}
              // A first prompt that is on its way has taken its settings with it.
              isLocked={!conversationId && unsent.length > 0}
              onChoose={choose}
            />
          )}
        </div>
      </section>
      {turnDialog}
    </ChatContext>
  );
}

/** A host has a folder only for a conversation. */
function pathSearch(client: Client, agent: Agent, conversationId?: string): PathSearch | undefined {
  if (!agent.capabilities.includes("folder/paths") || (isHost(agent) && !conversationId)) return undefined;
  return (typed, signal) => client.findPaths(agent.id, typed, { conversationId, signal });
}

/** Prompts that wait behind the running one leave the transcript, so that its stream stays at the end. */
function separateQueue(all: readonly Message[]): {
  messages: readonly Message[];
  running?: Message;
  queued: { replyId: string; prompt?: Message }[];
} {
  const running = all.find(({ state }) => state === "streaming");
  const replies = all.filter((message) => message.state === "streaming" && message.queued && message !== running);
  const hidden = new Set(replies.flatMap(({ id, replyTo }) => [id, replyTo]));
  return {
    running,
    messages: hidden.size > 0 ? all.filter(({ id }) => !hidden.has(id)) : all,
    // A reply that the agent has begun by itself has no prompt to show or to withdraw.
    queued: replies
      .filter(({ replyTo }) => replyTo !== undefined)
      .map(({ id, replyTo }) => ({ replyId: id, prompt: all.findLast(({ id }) => id === replyTo) })),
  };
}

function Greeting({
  client,
  agent,
  name,
  onAddAgent,
}: Pick<ChatProps, "client" | "onAddAgent"> & { agent: Agent; name: string }): ReactNode {
  const [isListing, setListing] = useState(false);
  if (!agent.enrolled) {
    return (
      <EmptyState title={`${agent.name} has not connected yet`}>
        <p>Start it with the command that enrols it, and it appears here.</p>
        <Button onClick={() => onAddAgent(agent.name)}>Get a new command</Button>
      </EmptyState>
    );
  }
  return (
    <EmptyState title={`What should ${name} do?`}>
      <p>
        {agent.online
          ? "It keeps working when you close this page, and you can pick up on any device."
          : "It is offline just now. What you send waits on the hub until it is back."}
      </p>
      {agent.online && !isHost(agent) && agent.capabilities.includes("sessions/list") && (
        <Button onClick={() => setListing(true)}>Continue a session…</Button>
      )}
      {isListing && <AgentSessions client={client} agent={agent} onClose={() => setListing(false)} />}
    </EmptyState>
  );
}
