import { type FormEvent, type ReactNode, useState } from "react";
import { type Answers, type Approval, answerProblem, type QuestionField, revealed } from "../../client/index.js";
import { Problem } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { useChat } from "./chat-context.js";
import { answerOf, type Entry, FieldInput, NO_ENTRY } from "./question-field.js";
import type { Answering } from "./request-card.js";
import "./question.css";

export interface QuestionProps {
  question: Approval;
  replyId: string;
}

/** The fields of a question that waits. */
export default function QuestionForm({ question, replyId, isBusy, send }: QuestionProps & Answering): ReactNode {
  const { client, conversationId, mayAct } = useChat();
  const { id, title, options, fields = [] } = question;
  const [entries, setEntries] = useState<Entry[]>([]);
  const [hasTried, setTried] = useState(false);
  const answerTo = (field: QuestionField, index: number): Answers[string] | undefined =>
    answerOf(field, entries[index] ?? NO_ENTRY);
  const problems = fields.map((field, index) => answerProblem(field, answerTo(field, index)));

  function submit(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    setTried(true);
    const misfit = event.currentTarget.querySelectorAll(".question-field")[problems.findIndex(Boolean)];
    misfit?.querySelector<HTMLElement>("input, textarea")?.focus();
    if (misfit) return;
    const answers = Object.fromEntries(fields.map((field, index) => [field.id, answerTo(field, index)])) as Answers;
    send(() => client.answerQuestion(conversationId, replyId, id, answers));
  }

  return (
    <form className="question" noValidate onSubmit={submit}>
      {fields.map((field, index) => (
        <fieldset key={field.id} className="question-field" disabled={!mayAct || isBusy}>
          <legend className={field.label === title ? "visually-hidden" : undefined}>
            {revealed(field.label)} {field.optional && <span className="muted">(optional)</span>}
          </legend>
          {field.description && <div className="muted verbatim">{revealed(field.description)}</div>}
          <FieldInput
            field={field}
            entry={entries[index] ?? NO_ENTRY}
            onChange={(entry) => setEntries(Object.assign([...entries], { [index]: entry }))}
          />
          <Problem text={hasTried && problems[index] ? `This ${problems[index]}.` : undefined} />
        </fieldset>
      ))}
      {mayAct ? (
        <div className="choices">
          <Button type="submit" tone="primary" disabled={isBusy}>
            {fields.length > 0 ? "Answer" : "Go on"}
          </Button>
          {options.map((option) => (
            <Button
              key={option.id}
              disabled={isBusy}
              onClick={() => send(() => client.answerApproval(conversationId, replyId, id, option.id))}
            >
              {revealed(option.label)}
            </Button>
          ))}
        </div>
      ) : (
        <span className="muted">Waiting for an answer</span>
      )}
    </form>
  );
}
