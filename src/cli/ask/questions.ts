// Fills in a question's form on a terminal.

import { type Answers, answerProblem, type QuestionField, revealed } from "../../client/index.js";
import { isSecret } from "../../protocol/questions.js";
import { oneLine } from "../output.js";
import type { AskLine } from "./on-terminal.js";

/** Answers nothing if the person declines, by leaving a field that needs an answer empty. */
export async function fillIn(fields: QuestionField[], askLine: AskLine): Promise<Answers | undefined> {
  const answers: Answers = {};
  if (fields.length === 0) return /^y(es)?$/i.test((await askLine("  Go on? y/N: ")) ?? "") ? answers : undefined;
  for (const field of fields) {
    process.stderr.write(describe(field));
    for (let problem: string | undefined = ""; problem !== undefined; ) {
      const line = await askLine(
        `  ${problem && `That ${problem}. `}${hint(field)}, or Enter to ${field.optional ? "skip" : "decline"}: `,
        isSecret(field),
      );
      if (line === undefined || (!line && !field.optional)) return undefined;
      if (!line) break;
      const answer = read(field, line);
      problem = answerProblem(field, answer);
      if (!problem) answers[field.id] = answer;
    }
  }
  return answers;
}

function describe(field: QuestionField): string {
  const line = (label: string, description?: string): string =>
    `  ${oneLine(revealed(description ? `${label}: ${description}` : label))}\n`;
  const options = field.type === "choice" ? field.options : [];
  const menu = options.map(({ value, label = value, description }, index) =>
    line(`${index + 1}) ${label}`, description),
  );
  return line(field.label, field.description) + menu.join("");
}

function hint(field: QuestionField): string {
  if (field.type === "number") return "Type a number";
  if (field.type === "text") return field.secret ? "Type your answer (it is not shown)" : "Type your answer";
  return `${field.multiple ? "Choose numbers, with commas" : "Choose a number"}${field.other ? ", or type your own answer" : ""}`;
}

function read(field: QuestionField, line: string): Answers[string] {
  if (field.type !== "choice") return field.type === "number" ? Number(line) : line;
  const choiceOf = (word: string): string | undefined => field.options[Number(word) - 1]?.value;
  if (!field.multiple) return choiceOf(line) ?? line;
  const words = line.split(",");
  const other = words
    .filter((word) => choiceOf(word) === undefined)
    .join()
    .trim();
  return [...words.flatMap((word) => choiceOf(word) ?? []), ...(other ? [other] : [])];
}
