import { CircleAlert, Clock, LoaderCircle, X, Zap } from "lucide-react";
import type { ReactNode } from "react";
import { type Message, takesSteering } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button, IconButton } from "../controls/button.js";
import { CopyButton } from "../controls/copy-button.js";
import { useChat } from "./chat-context.js";
import { promptContent } from "./message-content.js";
import type { Outbox } from "./outbox.js";
import { type Unsent, unreadableFile } from "./unsent.js";

const PREVIEW_LENGTH = 200;

const preview = (text: string): string => text.slice(0, PREVIEW_LENGTH) || "Attached files";

/** A long queue scrolls, and would hide that the prompt at its end was not sent. */
const reveal = (row: HTMLElement | null): void => void row?.scrollIntoView({ block: "nearest" });

interface QueueProps {
  queued: { replyId: string; prompt?: Message }[];
  /** The reply behind which they wait. */
  running?: Message;
  unsent: Unsent[];
  outbox: Outbox;
}

/** The prompts that wait for the agent, then those that have yet to reach the hub. */
export function Queue({ queued, running, unsent, outbox }: QueueProps): ReactNode {
  const { client, conversationId } = useChat();
  const { run, problem } = useAction();
  if (queued.length + unsent.length === 0) return null;
  const canSteer = running && takesSteering(running);
  const isHeldUp = unsent.slice(0, 1).some(problemOf);
  return (
    <ul className="queue" aria-label="Waiting prompts">
      {queued.map(({ replyId, prompt }) => {
        const steer = running?.steers?.find(({ id }) => id === prompt?.id)?.state;
        const isOnItsWay = (steer === "pending" && canSteer) || steer === "claimed";
        return (
          <li key={replyId} className="row">
            <Clock className="muted" />
            <span className="grow one-line">{preview(promptContent(prompt).text)}</span>
            <span className="muted">
              {isOnItsWay ? "Going in…" : steer === "declined" ? "Not taken, so queued" : "Queued"}
            </span>
            {prompt && canSteer && !isOnItsWay && (
              <Button tone="quiet" onClick={() => run(() => client.steer(conversationId, prompt.id))}>
                <Zap /> Send now
              </Button>
            )}
            <IconButton
              icon={X}
              label="Withdraw"
              disabled={steer === "claimed"}
              onClick={() => run(() => client.stop(conversationId, replyId))}
            />
          </li>
        );
      })}
      {unsent.map((prompt) => (
        <UnsentRow key={prompt.key} prompt={prompt} outbox={outbox} isHeldUp={isHeldUp} />
      ))}
      {problem && (
        <li className="row">
          <Problem text={problem} />
        </li>
      )}
    </ul>
  );
}

function problemOf(prompt: Unsent): string | undefined {
  const file = unreadableFile(prompt);
  if (file) return `Not sent: the file ${file.name} has changed or moved since it was attached, or cannot be read.`;
  if (prompt.isRefused) return `Not sent: ${prompt.problem}`;
  return prompt.problem && `Not sent yet: ${prompt.problem}. It goes out by itself when the hub is back.`;
}

function UnsentRow({ prompt, outbox, isHeldUp }: { prompt: Unsent; outbox: Outbox; isHeldUp: boolean }): ReactNode {
  const problem = problemOf(prompt);
  const discard = <IconButton icon={X} label="Discard" onClick={() => outbox.remove(prompt)} />;
  if (!problem) {
    return (
      <li className={isHeldUp ? "row" : "row sending"}>
        {isHeldUp ? <Clock className="muted" /> : <LoaderCircle className="spin muted" />}
        <span className="grow one-line">{preview(prompt.text)}</span>
        <span className="muted">{isHeldUp ? "Not sent yet" : "Sending…"}</span>
        {isHeldUp && discard}
      </li>
    );
  }
  const retryLabel = unreadableFile(prompt) ? "Remove the file and send" : prompt.isRefused && "Send again";
  return (
    <li ref={reveal} className="row unsent">
      <CircleAlert color="var(--danger)" />
      <div className="grow">
        <div className="one-line">{preview(prompt.text)}</div>
        <Problem text={problem} />
      </div>
      <div className="row">
        {retryLabel && <Button onClick={() => outbox.retry(prompt)}>{retryLabel}</Button>}
        <CopyButton text={prompt.text} label="Copy prompt" />
        {discard}
      </div>
    </li>
  );
}
