import { RotateCw } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Message } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { useChat } from "./chat-context.js";

/** Sends a prompt again, with its files. Those who only watch do not get it. */
export function RetryButton({ prompt, label = "Retry" }: { prompt: Message; label?: string }): ReactNode {
  const { mayAct, resend } = useChat();
  const [clicks, setClicks] = useState(0);
  const { run, problem } = useAction();
  if (!mayAct || !resend) return null;
  return (
    <>
      <Button
        // A click leaves a new button in its place, which does not take the second half of a double click.
        key={clicks}
        onClick={({ detail }) => {
          if (detail > 0) setClicks(clicks + 1);
          void run(() => resend(prompt));
        }}
      >
        <RotateCw /> {label}
      </Button>
      <Problem text={problem} />
    </>
  );
}
