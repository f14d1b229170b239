import { Fragment, type ReactNode, useState } from "react";
import type { Message } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { CodeBlock } from "../markdown/code-block.js";
import { Markdown } from "../markdown/markdown.js";
import { fieldsOf, textOf } from "../parts/part-fields.js";
import { PartView, Thinking } from "../parts/part-view.js";
import { partsOf, ToolCard } from "../parts/tool-card.js";
import { ApprovalCard } from "./approval-card.js";
import { hasOwnContent } from "./message-content.js";
import { PromptView } from "./prompt-view.js";
import { QuestionCard } from "./question-card.js";
import { RunRow } from "./run-row.js";
import { foldRuns, isCall, type Run, type Step, stepsOf } from "./steps.js";

/** A reply may have thousands of steps. This many are shown at first, and this many more on each request. */
const STEPS_AT_A_TIME = 300;

const isPending = (step: Step | Run): boolean => step.type === "approval" && step.approval.state === "pending";

/** Whether a step waits for the approval of a call in the reply's beginning, which has not been loaded. */
export const lacksCall = ({ omitted }: Message, step: Step): boolean =>
  step.type === "approval" &&
  isPending(step) &&
  step.approval.toolUseId !== undefined &&
  !step.call &&
  !!omitted?.parts;

/** A reply's text, parts, approvals and the prompts that it has taken, in the order in which they happened. */
export function ReplyBlocks({ message, isPendingOnly }: { message: Message; isPendingOnly?: boolean }): ReactNode {
  // A card that someone is reading must not fold away when its call, or the next, ends.
  const [touched, setTouched] = useState<string[]>([]);
  const steps = stepsOf(message);

  function draw(step: Step | Run, isInRun: boolean): ReactNode {
    if (step.type === "run")
      return <RunRow steps={step.steps} draw={(inner) => <Latest steps={inner} draw={(each) => draw(each, true)} />} />;
    if (step.type === "text")
      return step.language === undefined ? (
        <Markdown text={step.text} />
      ) : (
        <CodeBlock code={step.text} info={step.language} />
      );
    if (step.type === "steer") {
      return (
        <section className="prompt steer" aria-label="Prompt sent into the reply">
          <PromptView text={step.steer.text} attachments={step.steer.attachments} />
        </section>
      );
    }
    if (step.type === "approval") {
      const { approval, call } = step;
      if (approval.fields) return <QuestionCard question={approval} replyId={message.id} />;

      return (
        <ApprovalCard
          approval={approval}
          replyId={message.id}
          lacksCall={lacksCall(message, step)}
          parts={call && partsOf(call.part, call.tool, message.parts)}
        />
      );
    }
    if (step.thought) return <Thinking parts={step.thought} />;
    if (!isCall(step)) return <PartView part={step.part} />;
    const { state, approval, diffIndexes } = step.tool;
    return (
      <ToolCard
        {...partsOf(step.part, step.tool, message.parts)}
        state={state}
        approval={approval}
        isOpenAtFirst={!isInRun && state !== "denied" && (diffIndexes.length > 0 || !!fieldsOf(step.part).plan)}
        onToggle={isInRun ? undefined : () => setTouched((keys) => [...keys, step.key])}
      />
    );
  }

  if (isPendingOnly) return <Latest steps={steps.filter(isPending)} draw={(step) => draw(step, false)} />;
  if (steps.length === 0 && hasOwnContent(message)) {
    const { message: words, text } = fieldsOf(message.content);
    const said = textOf(words ?? text ?? message.content);
    return said ? <Markdown text={said} /> : <PartView part={message.content} />;
  }
  const latest = message.state === "streaming" ? steps.at(-1)?.key : undefined;
  return <Latest steps={foldRuns(steps, new Set([...touched, latest]))} draw={(step) => draw(step, false)} />;
}

function Latest<Item extends Step | Run>({ steps, draw }: { steps: Item[]; draw(step: Item): ReactNode }): ReactNode {
  const [shownCount, setShownCount] = useState(STEPS_AT_A_TIME);
  const hiddenCount = Math.max(0, steps.length - shownCount);
  return (
    <>
      {hiddenCount > 0 && (
        <Button onClick={() => setShownCount(shownCount + STEPS_AT_A_TIME)}>Show earlier steps ({hiddenCount})</Button>
      )}
      {steps
        .filter((step, index) => index >= hiddenCount || isPending(step))
        .map((step) => (
          <Fragment key={step.key}>{draw(step)}</Fragment>
        ))}
    </>
  );
}
