import { History, Pencil, RefreshCw } from "lucide-react";
import type { ReactNode } from "react";
import type { Message } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button, IconButton } from "../controls/button.js";
import { useChat } from "./chat-context.js";

/** The line under a prompt, for those who may edit it or read its earlier versions. */
export function PromptFoot({ prompt }: { prompt: Message }): ReactNode {
  const { edit, showVersions } = useChat();
  const { run, isBusy, problem } = useAction();
  const hasVersions = showVersions && prompt.supersedes !== undefined;
  if (!edit && !hasVersions) return null;
  return (
    <footer className="prompt-foot">
      <Problem text={problem} />
      {edit && (
        <IconButton icon={Pencil} label="Edit prompt" disabled={isBusy} onClick={() => run(() => edit(prompt))} />
      )}
      {hasVersions && (
        <Button tone="quiet" onClick={() => showVersions(prompt)}>
          <History /> Earlier versions
        </Button>
      )}
    </footer>
  );
}

/** Asks for another reply in place of this one, where the agent can give one. */
export function RegenerateButton({ reply }: { reply: Message }): ReactNode {
  const { regenerate } = useChat();
  const { run, isBusy, problem } = useAction();
  if (!regenerate || reply.replyTo === undefined) return null;
  return (
    <>
      <IconButton
        icon={RefreshCw}
        label="Regenerate reply"
        disabled={isBusy}
        onClick={() => run(() => regenerate(reply))}
      />
      <Problem text={problem} />
    </>
  );
}
