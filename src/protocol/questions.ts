// A question is an approval that has a form. Its one option declines it, which also an app that knows no forms can do.

/** One of the things that a choice offers. */
export interface QuestionOption {
  value: string;
  /** Default: its value. */
  label?: string;
  description?: string;
}

/** One thing that a question asks. */
export type QuestionField = {
  id: string;
  label: string;
  description?: string;
  /** Whether it may be left out. Default: false. */
  optional?: boolean;
} & (
  | {
      type: "choice";
      options: QuestionOption[];
      /** Whether several may be chosen. The answer is then a list. */
      multiple?: boolean;
      /** Whether one value may be free text. */
      other?: boolean;
    }
  | {
      type: "text";
      /** The answer goes to the agent, and is not stored with the reply. */
      secret?: boolean;
    }
  | { type: "number"; min?: number; max?: number; integer?: boolean }
);

/** The answers to a question, by the `id` of each field. */
export type Answers = Record<string, string | string[] | number>;

/** The answer to one field, if there is one. An id such as `constructor` must not find what every object has. */
export const answerTo = ({ id }: QuestionField, answers: Answers = {}): Answers[string] | undefined =>
  Object.hasOwn(answers, id) ? answers[id] : undefined;

/** Whether a field's answer is kept out of the reply. */
export const isSecret = (field: QuestionField): boolean => field.type === "text" && field.secret === true;

/** What is wrong with the answer to a field, such as `must be a number`, or `undefined` if it fits. */
export function answerProblem(field: QuestionField, answer: unknown): string | undefined {
  if (answer === undefined) return field.optional ? undefined : "needs an answer";
  if (field.type === "text") return isText(answer) ? undefined : "must be a text that is not empty";
  if (field.type === "number") {
    const { min = -Infinity, max = Infinity, integer } = field;
    if (typeof answer !== "number" || !Number.isFinite(answer)) return "must be a number";
    if (integer && !Number.isInteger(answer)) return "must be a whole number";
    if (answer < min) return `must be at least ${min}`;
    return answer > max ? `must be at most ${max}` : undefined;
  }
  const values = field.multiple ? answer : [answer];
  if (!Array.isArray(values) || values.length === 0) return "must be a list of one or more choices";
  const offered = new Set<unknown>(field.options.map(({ value }) => value));
  const others = values.filter((value) => !offered.has(value));
  if (others.length > (field.other ? 1 : 0) || !others.every(isText)) return "has a choice that was not offered";
  return new Set(values).size < values.length ? "has the same choice twice" : undefined;
}

const isText = (value: unknown): boolean => typeof value === "string" && value.trim() !== "";

/** The answer to a field of a question that has been answered, as people read it. */
export function answerText(field: QuestionField, answers: Answers | undefined): string {
  if (isSecret(field)) return "(hidden)";
  const options = field.type === "choice" ? field.options : [];
  const labelOf = (given: string | number): string => options.find(({ value }) => value === given)?.label ?? `${given}`;
  return [answerTo(field, answers) ?? "(no answer)"].flat().map(labelOf).join(", ");
}
