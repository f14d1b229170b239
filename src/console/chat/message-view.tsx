import { Undo2 } from "lucide-react";
import { type ComponentProps, memo, type ReactNode, useCallback } from "react";
import { isWithdrawn, type Message } from "../../client/index.js";
import { Boundary } from "../controls/boundary.js";
import { CopyButton } from "../controls/copy-button.js";
import { Fold } from "../parts/fold.js";
import { PartSource } from "../parts/whole-parts.js";
import { Beginning } from "./beginning.js";
import { useChat } from "./chat-context.js";
import { promptContent } from "./message-content.js";
import { PromptView } from "./prompt-view.js";
import { lacksCall, ReplyBlocks } from "./reply-blocks.js";
import { ReplyState } from "./reply-state.js";
import { RetryButton } from "./retry-button.js";
import { stepsOf } from "./steps.js";
import { PromptFoot, RegenerateButton } from "./turn-buttons.js";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

interface MessageProps {
  message: Message;
  /** The prompt that it answers, if there is one and it has been loaded. */
  prompt?: Message;
  loadOmitted?(messageId: string): Promise<void>;
}

/** A prompt, or a reply. */
export const MessageView = memo(function MessageView({ message, prompt, loadOmitted }: MessageProps): ReactNode {
  const beginning = message.omitted && loadOmitted && <Beginning message={message} load={loadOmitted} />;
  if (isWithdrawn(message)) return <Withdrawn prompt={message}>{beginning}</Withdrawn>;
  if (prompt && isWithdrawn(prompt)) return null;
  const isPrompt = message.role === "user";
  return (
    <article
      className={isPrompt ? "prompt" : "reply"}
      aria-label={isPrompt ? "Prompt" : "Reply"}
      data-offset={message.offset}
      aria-busy={message.state === "streaming"}
    >
      {beginning}
      <Boundary resetKey={message} fallback={<p className="muted">This message cannot be shown.</p>}>
        {isPrompt ? <PromptView {...promptContent(message)} /> : <Reply message={message} prompt={prompt} />}
      </Boundary>
      {isPrompt && <PromptFoot prompt={message} />}
    </article>
  );
});

/** It was never sent, so it is folded away. Its words are still there for whoever wants them back. */
function Withdrawn({ prompt, children }: { prompt: Message; children: ReactNode }): ReactNode {
  const summary = (
    <>
      <Undo2 /> Withdrawn prompt
    </>
  );
  return (
    <Fold className="withdrawn" summary={summary}>
      {children}
      <PromptView {...promptContent(prompt)} />
      <RetryButton prompt={prompt} label="Send it after all" />
      <PromptFoot prompt={prompt} />
    </Fold>
  );
}

/** Of a reply, only the approvals and questions that wait. */
export function PendingRequests({ message, loadOmitted }: Required<Omit<MessageProps, "prompt">>): ReactNode {
  return (
    <>
      {stepsOf(message).some((step) => lacksCall(message, step)) && <Beginning message={message} load={loadOmitted} />}
      <Blocks message={message} isPendingOnly />
    </>
  );
}

function Blocks(props: ComponentProps<typeof ReplyBlocks>): ReactNode {
  const { client } = useChat();
  const { conversationId, id } = props.message;
  const getParts = useCallback(
    (indexes: number[], size: number) => client.getParts(conversationId, id, indexes, { size }),
    [client, conversationId, id],
  );
  return (
    <PartSource value={getParts}>
      <ReplyBlocks {...props} />
    </PartSource>
  );
}

function Reply({ message, prompt }: { message: Message; prompt?: Message }): ReactNode {
  const { client } = useChat();
  const { conversationId, id, body, omitted } = message;
  const text = omitted?.bodyBytes ? () => client.getBody(conversationId, id) : body;
  return (
    <>
      <Blocks message={message} />
      <ReplyState reply={message} prompt={prompt} />
      {message.state !== "streaming" && (
        <footer className="reply-foot">
          {text && <CopyButton text={text} label="Copy reply" />}
          <RegenerateButton reply={message} />
          <time dateTime={message.createdAt}>{TIME.format(new Date(message.createdAt))}</time>
        </footer>
      )}
    </>
  );
}
