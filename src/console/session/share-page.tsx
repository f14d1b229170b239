import { Eye } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useMemo, useState } from "react";
import { type Client, type ConversationView, messageOf } from "../../client/index.js";
import { ChatContext } from "../chat/chat-context.js";
import { Transcript } from "../chat/transcript.js";
import { Button } from "../controls/button.js";
import { Brand, EmptyState, Loading } from "../controls/empty-state.js";
import { useView } from "../controls/use-view.js";
import { useAttention } from "../shell/attention.js";
import { ConnectionBanner } from "../shell/connection-banner.js";
import { ThemeButton } from "../shell/theme-choice.js";
import { isRefused } from "./session.js";

/** What a share link shows: one conversation, live, with no way to act on it. */
export default function SharePage({ client }: { client: Client }): ReactNode {
  const [found, setFound] = useState<{ view?: ConversationView; error?: unknown }>({});
  const find = useCallback(() => {
    setFound({});
    client.me().then(
      ({ conversationId: id }) =>
        setFound(id ? { view: client.watchConversation(id, { abridged: true }) } : { error: NOT_A_SHARE }),
      (error: unknown) => setFound({ error }),
    );
  }, [client]);
  useEffect(find, [find]);

  const { view } = found;
  const snapshot = useView(view);
  const error = found.error ?? snapshot?.error;
  const isGone = error === NOT_A_SHARE || isRefused(error) || snapshot?.status === "deleted";
  const title = isGone ? undefined : snapshot?.conversation?.title;
  const conversationId = snapshot?.conversation?.id ?? "";
  const chat = useMemo(() => ({ client, conversationId, agentName: "The agent" }), [client, conversationId]);
  useAttention(isGone ? undefined : view, { title, agentName: chat.agentName });

  function content(): ReactNode {
    if (isGone) {
      return (
        <EmptyState title="This link no longer works">
          <p>It has been revoked, or its conversation has been deleted. Ask whoever sent it for a new one.</p>
        </EmptyState>
      );
    }
    if (error) {
      return (
        <EmptyState title="The conversation could not be loaded">
          <p>{messageOf(error)}</p>
          <Button onClick={find}>Try again</Button>
        </EmptyState>
      );
    }
    if (!view || snapshot?.status !== "ready") return <Loading />;
    return (
      <ChatContext value={chat}>
        <ConnectionBanner client={client} connection={snapshot.connection} />
        <Transcript view={view} messages={snapshot.messages} hasOlder={snapshot.hasOlder}>
          <EmptyState title="Nothing here yet">
            <p>Messages appear as they are written.</p>
          </EmptyState>
        </Transcript>
      </ChatContext>
    );
  }

  return (
    <main className="room">
      <header className="room-header shared">
        <Brand />
        <h1 className="one-line room-title">{title}</h1>
        {!isGone && (
          <span className="badge">
            <Eye /> View only
          </span>
        )}
        <ThemeButton />
      </header>
      {content()}
    </main>
  );
}

const NOT_A_SHARE = new Error("this is not a share link");
