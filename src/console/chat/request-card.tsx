import type { LucideIcon } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { type Approval, HubError, revealed } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import "./approval.css";

/** Sends an answer, unless one is on its way. */
export interface Answering {
  isBusy: boolean;
  send(request: () => Promise<unknown>): void;
}

interface RequestCardProps {
  approval: Approval;
  icon: LucideIcon;
  title: string;
  /** How it has ended, once it has. */
  verdict: string;
  isGranted: boolean;
  children(answering: Answering): ReactNode;
}

/** The frame of an approval or a question, which waits for its first answer from any device. */
export function RequestCard({
  approval,
  icon: Icon,
  title,
  verdict,
  isGranted,
  children,
}: RequestCardProps): ReactNode {
  const { run, isBusy, problem } = useAction();
  const card = useRef<HTMLFieldSetElement>(null);
  const isPending = approval.state === "pending";

  function send(request: () => Promise<unknown>): void {
    // The buttons are about to go, and would take the keyboard's place with them.
    card.current?.focus({ preventScroll: true });
    void run(() =>
      request().catch((error: unknown) => {
        // Someone else was first, and the card will show what they chose.
        if (!(error instanceof HubError && error.code === "approval_closed")) throw error;
      }),
    );
  }

  return (
    <fieldset
      ref={card}
      className="approval"
      aria-label={approval.fields ? "Question" : "Approval"}
      tabIndex={-1}
      data-state={approval.state}
      data-allowed={isGranted}
    >
      <div className="row">
        <Icon />
        <strong className="grow">{revealed(title)}</strong>
        {!isPending && <span className="verdict">{verdict}</span>}
      </div>
      {children({ isBusy, send })}
      <Problem text={isPending ? problem : undefined} />
    </fieldset>
  );
}
