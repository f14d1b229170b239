import { type ReactNode, useEffect, useMemo } from "react";
import type { Agent, Client, Conversation } from "../../client/index.js";
import { ChatContext } from "../chat/chat-context.js";
import { PendingRequests } from "../chat/message-view.js";
import { useMarkRead } from "../chat/use-mark-read.js";
import { Problem, useAction } from "../controls/action.js";
import { useView } from "../controls/use-view.js";

interface WaitingRequestProps {
  client: Client;
  agent?: Agent;
  conversation: Conversation;
}

/** The approvals and questions that wait in a conversation, as the chat shows them. */
export function WaitingRequest({ client, agent, conversation }: WaitingRequestProps): ReactNode {
  const { id: conversationId, waitingReplyId } = conversation;
  const view = useMemo(
    () => client.watchConversation(conversationId, { abridged: true, pageSize: 4 }),
    [client, conversationId],
  );
  const snapshot = useView(view);
  const reply = snapshot.messages.find(({ id }) => id === waitingReplyId);
  const { run, isBusy, problem } = useAction();
  // Prompts may be queued behind it.
  const isFurtherBack = !reply && snapshot.hasOlder && !isBusy && !problem;
  useEffect(() => void (isFurtherBack && run(view.loadOlder)));
  const shown = useMarkRead<HTMLDivElement>(client, reply && snapshot);
  const agentName = agent?.name ?? "The agent";
  const facts = useMemo(
    () => ({ client, conversationId, agentName, mayAct: true }),
    [client, conversationId, agentName],
  );
  const failure = problem ?? snapshot.error?.message;
  return (
    <div ref={shown} className="inbox-request">
      <ChatContext value={facts}>
        {reply && <PendingRequests message={reply} loadOmitted={view.loadOmitted} />}
      </ChatContext>
      {!reply && !failure && <span className="muted late">Loading…</span>}
      <Problem text={failure} />
    </div>
  );
}
