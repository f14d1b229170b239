import { ShieldCheck, ShieldQuestionMark, ShieldX } from "lucide-react";
import { memo, type ReactNode, useRef } from "react";
import { type Approval, HubError } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { PlainText } from "../markdown/plain-text.js";
import { useChat } from "./chat-context.js";
import "./approval.css";

/** What is allowed must be what was read: these characters could hide or reorder a part of a command. */
const UNSEEN = /(?![\n\t]|\r\n|(?<=\p{ExtPict})\ufe0f)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const reveal = (text: string): string => text.replace(UNSEEN, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);

/** What the agent asks to be allowed, with the choices, and later with the decision. */
export const ApprovalCard = memo(function ApprovalCard(props: { approval: Approval; replyId: string }): ReactNode {
  const { approval, replyId } = props;
  const { client, conversationId, mayAct } = useChat();
  const { run, isBusy, problem } = useAction();
  const card = useRef<HTMLFieldSetElement>(null);
  const isPending = approval.state === "pending";
  const chosen = approval.options.find(({ id }) => id === approval.optionId);
  const isAllowed = chosen?.kind.startsWith("allow");
  const Icon = isPending ? ShieldQuestionMark : isAllowed ? ShieldCheck : ShieldX;
  const verdict = isAllowed ? "Allowed" : "Denied";

  async function answer(optionId: string): Promise<void> {
    // The buttons are about to go, and would take the keyboard's place with them.
    card.current?.focus({ preventScroll: true });
    try {
      await client.answerApproval(conversationId, replyId, approval.id, optionId);
    } catch (error) {
      // Someone else was first, and the card will show what they chose.
      if (!(error instanceof HubError && error.code === "approval_closed")) throw error;
    }
  }

  return (
    <fieldset
      ref={card}
      className="approval"
      aria-label="Approval"
      tabIndex={-1}
      data-state={approval.state}
      data-allowed={isAllowed}
    >
      <div className="row">
        <Icon />
        <strong className="grow">{reveal(approval.title)}</strong>
        {!isPending && (
          <span className="verdict">
            {chosen ? `${verdict}${chosen.kind.endsWith("always") ? " always" : ""}` : "Cancelled"}
          </span>
        )}
      </div>
      {approval.detail && (
        <pre className="verbatim">
          <PlainText text={reveal(approval.detail)} />
        </pre>
      )}
      {isPending && (
        <div className="choices">
          {mayAct ? (
            approval.options.map(({ id, label, kind }) => (
              <Button
                key={id}
                tone={kind === "allow_once" ? "primary" : undefined}
                disabled={isBusy}
                onClick={() => run(() => answer(id))}
              >
                {reveal(label)}
              </Button>
            ))
          ) : (
            <span className="muted">Waiting for an answer</span>
          )}
        </div>
      )}
      <Problem text={isPending ? problem : undefined} />
    </fieldset>
  );
});
