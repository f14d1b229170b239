import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useMemo, useState } from "react";
import type { Message, MessagePage, Version } from "../../client/index.js";
import { ChatContext, useChat } from "../chat/chat-context.js";
import { MessageList } from "../chat/message-list.js";
import { Problem, useAction } from "../controls/action.js";
import { Button, IconButton } from "../controls/button.js";
import { Dialog } from "../controls/dialog.js";
import { dateText } from "./date-text.js";
import "./versions.css";

/** The versions of a prompt's turn, one at a time, beginning with the one before this prompt's. */
export default function Versions({ prompt, onClose }: { prompt: Message; onClose(): void }): ReactNode {
  const { client, conversationId, agentName, showVersions } = useChat();
  const readOnly = useMemo(
    () => ({ client, conversationId, agentName, showVersions }),
    [client, conversationId, agentName, showVersions],
  );
  const [versions, setVersions] = useState<Version[]>([]);
  const [index, setIndex] = useState(0);
  const { run, problem } = useAction();
  useEffect(() => {
    void run(async () => {
      const { versions } = await client.listVersions(conversationId, prompt.id);
      setVersions(versions);
      setIndex(versions.findIndex(({ promptId }) => promptId === prompt.id) - 1);
    });
  }, [run, client, conversationId, prompt.id]);
  const version = versions[index];
  return (
    <Dialog title="Earlier versions" onClose={onClose}>
      <Problem text={problem} />
      {version && (
        <ChatContext value={readOnly}>
          <nav className="version-pager" aria-label="Versions">
            <IconButton
              icon={ChevronLeft}
              label="Older version"
              disabled={index === 0}
              onClick={() => setIndex(index - 1)}
            />
            <span role="status">
              {index + 1} of {versions.length} <span className="muted">· {dateText(version.createdAt)}</span>
            </span>
            <IconButton
              icon={ChevronRight}
              label="Newer version"
              disabled={index === versions.length - 1}
              onClick={() => setIndex(index + 1)}
            />
          </nav>
          <VersionMessages key={version.promptId} promptId={version.promptId} />
        </ChatContext>
      )}
    </Dialog>
  );
}

function VersionMessages({ promptId }: { promptId: string }): ReactNode {
  const { client, conversationId } = useChat();
  const [shown, setShown] = useState<Pick<MessagePage, "messages" | "nextCursor">>({ messages: [] });
  const { run, isBusy, problem } = useAction();
  const load = useCallback(
    (cursor?: string, newer: Message[] = []) =>
      run(async () => {
        const { messages, nextCursor } = await client.readVersion(conversationId, promptId, { cursor });
        // Its first prompt's versions are the ones that are open.
        const own = messages.map((message) =>
          message.id === promptId ? { ...message, supersedes: undefined } : message,
        );
        setShown({ messages: [...own, ...newer], nextCursor });
      }),
    [run, client, conversationId, promptId],
  );
  useEffect(() => void load(), [load]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls it
    <section className="version-messages" aria-label="Version" aria-busy={isBusy} tabIndex={0}>
      <Problem text={problem} />
      {shown.nextCursor && (
        <div className="older">
          <Button tone="quiet" disabled={isBusy} onClick={() => load(shown.nextCursor, shown.messages)}>
            Load earlier messages
          </Button>
        </div>
      )}
      <MessageList messages={shown.messages} />
    </section>
  );
}
