import { memo, type ReactNode, useCallback } from "react";
import type { Attachment, Message } from "../../client/index.js";
import { Boundary } from "../controls/boundary.js";
import { CopyButton } from "../controls/copy-button.js";
import { FileView } from "../controls/file-view.js";
import { PlainText } from "../markdown/plain-text.js";
import { useChat } from "./chat-context.js";
import { promptContent } from "./message-content.js";
import { ReplyBlocks } from "./reply-blocks.js";
import { ReplyState } from "./reply-state.js";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A prompt or a reply. */
export const MessageView = memo(function MessageView(props: { message: Message; onRetry?(): void }): ReactNode {
  const { message, onRetry } = props;
  const isPrompt = message.role === "user";
  return (
    <article
      className={isPrompt ? "prompt" : "reply"}
      aria-label={isPrompt ? "Prompt" : "Reply"}
      aria-busy={message.state === "streaming"}
    >
      <Boundary resetKey={message} fallback={<p className="muted">This message cannot be shown.</p>}>
        {isPrompt ? <Prompt message={message} /> : <Reply message={message} onRetry={onRetry} />}
      </Boundary>
    </article>
  );
});

function Prompt({ message }: { message: Message }): ReactNode {
  const { text, attachments } = promptContent(message);
  return (
    <>
      {attachments.length > 0 && (
        <div className="attachments">
          {attachments.map((attachment) => (
            <AttachmentView key={attachment.id} attachment={attachment} />
          ))}
        </div>
      )}
      {text && (
        <div className="bubble verbatim" dir="auto">
          <PlainText text={text} />
        </div>
      )}
    </>
  );
}

function AttachmentView({ attachment: { id, ...file } }: { attachment: Attachment }): ReactNode {
  const { client, conversationId } = useChat();
  const load = useCallback(() => client.downloadAttachment(conversationId, id), [client, conversationId, id]);
  return <FileView {...file} load={load} />;
}

function Reply({ message, onRetry }: { message: Message; onRetry?(): void }): ReactNode {
  const { mayAct } = useChat();
  return (
    <>
      <ReplyBlocks message={message} />
      <ReplyState reply={message} onRetry={mayAct ? onRetry : undefined} />
      {message.state !== "streaming" && (
        <footer className="reply-foot">
          {message.body && <CopyButton text={message.body} label="Copy reply" />}
          <time dateTime={message.createdAt}>{TIME.format(new Date(message.createdAt))}</time>
        </footer>
      )}
    </>
  );
}
