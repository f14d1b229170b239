import { MessageCircleQuestionMark } from "lucide-react";
import { lazy, memo, type ReactNode, Suspense } from "react";
import { answerText, revealed } from "../../client/index.js";
import { Boundary } from "../controls/boundary.js";
import { NeedsReload } from "../controls/empty-state.js";
import type { QuestionProps } from "./question-form.js";
import { RequestCard } from "./request-card.js";

const QuestionForm = lazy(() => import("./question-form.js"));

/** A question's form, and later its answers. */
export const QuestionCard = memo(function QuestionCard({ question, replyId }: QuestionProps): ReactNode {
  const { title, detail, state, answers, fields = [] } = question;
  const verdict = answers ? "Answered" : state === "answered" ? "Declined" : "Cancelled";
  return (
    <RequestCard
      approval={question}
      icon={MessageCircleQuestionMark}
      title={title}
      verdict={verdict}
      isGranted={!!answers}
    >
      {(answering) => (
        <>
          {detail && <div className="verbatim">{revealed(detail)}</div>}
          {state === "pending" ? (
            <Boundary fallback={<NeedsReload title="The form could not be shown" />}>
              <Suspense>
                <QuestionForm question={question} replyId={replyId} {...answering} />
              </Suspense>
            </Boundary>
          ) : (
            <dl className="answers">
              {fields.map((field) => (
                <div key={field.id}>
                  {field.label !== title && <dt>{revealed(field.label)}</dt>}
                  {answers && <dd className="verbatim">{revealed(answerText(field, answers))}</dd>}
                </div>
              ))}
            </dl>
          )}
        </>
      )}
    </RequestCard>
  );
});
