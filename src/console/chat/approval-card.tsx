import { ShieldCheck, ShieldQuestionMark, ShieldX } from "lucide-react";
import type { ReactNode } from "react";
import { type Approval, revealed, titleBeside, toolInput } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { PlainText } from "../markdown/plain-text.js";
import { fieldsOf, textOf } from "../parts/part-fields.js";
import { type CallParts, verdictOf } from "../parts/tool-card.js";
import { ToolInputView } from "../parts/tool-input.js";
import { WholeParts } from "../parts/whole-parts.js";
import { useChat } from "./chat-context.js";
import { RequestCard } from "./request-card.js";

/** A longer diff says how many lines are left, and shows them on request. */
const DIFF_LINES_AT_FIRST = 400;

interface ApprovalCardProps {
  approval: Approval;
  replyId: string;
  /** Those of the call that waits for it. */
  parts?: CallParts;
  /** Whether that call is in the reply's beginning, which has not been loaded. */
  lacksCall: boolean;
}

/** What the agent asks to be allowed, with the choices, and later with the decision. */
export function ApprovalCard({ approval, replyId, parts, lacksCall }: ApprovalCardProps): ReactNode {
  const { client, conversationId, mayAct } = useChat();
  const { id, title, detail, options, state } = approval;
  const isPending = state === "pending";
  const verdict = verdictOf(approval);
  const isAllowed = verdict.startsWith("Allowed");

  // The buttons are inside, so that nothing can be allowed before all of it is there to be read.
  return (
    <WholeParts parts={[parts?.call, ...(parts?.diffs ?? [])]} isUrgent>
      {([call, ...diffs]) => {
        const command = textOf(fieldsOf(call).command);
        const name = textOf(fieldsOf(call).name);
        const isUnnamed = !(command || fieldsOf(call).plan || diffs.length > 0 || title.includes(name));
        return (
          <RequestCard
            approval={approval}
            icon={isPending ? ShieldQuestionMark : isAllowed ? ShieldCheck : ShieldX}
            title={titleBeside(title, command) || "Run this command?"}
            verdict={verdict}
            isGranted={isAllowed}
          >
            {({ isBusy, send }) => (
              <>
                {detail && detail !== command && (
                  <pre className="verbatim">
                    <PlainText text={revealed(detail)} />
                  </pre>
                )}
                <div className="card subject">
                  {isUnnamed && <pre className="command verbatim">{revealed(name)}</pre>}
                  <ToolInputView input={toolInput(call, diffs, detail)} linesAtFirst={DIFF_LINES_AT_FIRST} />
                </div>
                {isPending && (lacksCall || approval.omitted) && (
                  <span className="muted" role="status">
                    Loading what it asks…
                  </span>
                )}
                {isPending && !mayAct && <span className="muted">Waiting for an answer</span>}
                {isPending && mayAct && (
                  <div className="choices">
                    {options.map((option) => (
                      <Button
                        key={option.id}
                        tone={option.kind === "allow_once" ? "primary" : undefined}
                        disabled={isBusy || (lacksCall && option.kind.startsWith("allow"))}
                        onClick={() => send(() => client.answerApproval(conversationId, replyId, id, option.id))}
                      >
                        {revealed(option.label)}
                      </Button>
                    ))}
                  </div>
                )}
              </>
            )}
          </RequestCard>
        );
      }}
    </WholeParts>
  );
}
