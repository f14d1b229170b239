import { LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import { Problem } from "../controls/action.js";
import { Button } from "../controls/button.js";
import type { Answer } from "./use-answer.js";

/** Stands in for an answer that is on its way, or has failed. */
export function AnswerState({ answer, waiting }: { answer: Answer<unknown>; waiting: string }): ReactNode {
  if (answer.value) return null;
  if (!answer.problem) {
    return (
      <small className="row muted late" role="status">
        <LoaderCircle className="spin" /> {waiting}
      </small>
    );
  }
  return (
    <div className="row">
      <div className="grow">
        <Problem text={answer.problem} />
      </div>
      <Button onClick={answer.retry}>Try again</Button>
    </div>
  );
}
