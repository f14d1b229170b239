import { CircleAlert, Clock, LoaderCircle, X } from "lucide-react";
import type { ReactNode } from "react";
import type { Message } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button, IconButton } from "../controls/button.js";
import { CopyButton } from "../controls/copy-button.js";
import { useChat } from "./chat-context.js";
import { promptContent } from "./message-content.js";
import type { Outbox, Unsent } from "./outbox.js";

const PREVIEW_LENGTH = 200;

const preview = (text: string): string => text.slice(0, PREVIEW_LENGTH) || "Attached files";

interface QueueProps {
  queued: { replyId: string; prompt?: Message }[];
  unsent: Unsent[];
  outbox: Outbox;
}

/** The prompts that wait for the agent, then those that have yet to reach the hub. */
export function Queue({ queued, unsent, outbox }: QueueProps): ReactNode {
  const { client, conversationId } = useChat();
  const { run, problem } = useAction();
  if (queued.length + unsent.length === 0) return null;
  const isHeldUp = unsent[0]?.problem !== undefined;
  return (
    <ul className="queue" aria-label="Waiting prompts">
      {queued.map(({ replyId, prompt }) => (
        <li key={replyId} className="row">
          <Clock className="muted" />
          <span className="grow one-line">{preview(promptContent(prompt).text)}</span>
          <span className="muted">Queued</span>
          <IconButton icon={X} label="Withdraw" onClick={() => run(() => client.stop(conversationId, replyId))} />
        </li>
      ))}
      {unsent.map((prompt) =>
        prompt.problem ? (
          <li key={prompt.key} className="row">
            <CircleAlert color="var(--danger)" />
            <div className="grow">
              <div className="one-line">{preview(prompt.text)}</div>
              <Problem text={`Not sent: ${prompt.problem}`} />
            </div>
            <Button onClick={() => outbox.retry(prompt)}>Send again</Button>
            <CopyButton text={prompt.text} label="Copy prompt" />
            <IconButton icon={X} label="Discard" onClick={() => outbox.remove(prompt)} />
          </li>
        ) : (
          <li key={prompt.key} className="row sending">
            {isHeldUp ? <Clock className="muted" /> : <LoaderCircle className="spin muted" />}
            <span className="grow one-line">{preview(prompt.text)}</span>
            <span className="muted">{isHeldUp ? "Waits its turn" : "Sending…"}</span>
          </li>
        ),
      )}
      {problem && (
        <li className="row">
          <Problem text={problem} />
        </li>
      )}
    </ul>
  );
}
