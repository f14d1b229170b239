// A tool call, and what was asked about it, as Markdown.

import { stripVTControlCharacters } from "node:util";
import type { Approval } from "../../protocol/message.js";
import { fieldsOf, integerOf, textOf } from "../../protocol/part-fields.js";
import { answerText } from "../../protocol/questions.js";
import type { ToolCall, ToolState } from "../../protocol/tool-calls.js";
import { outputLines, printedText, redrawn, revealed, titleBeside, toolInput } from "../../protocol/tool-content.js";
import { embedded, escaped, fenced, valueMarkdown } from "./markdown-text.js";
import { changeMarkdown, resultMarkdown } from "./part-markdown.js";

const TOOL_STATES: Record<ToolState, string> = {
  pending: "not started",
  waiting: "waiting for approval",
  running: "running",
  completed: "completed",
  failed: "failed",
  denied: "denied",
  unfinished: "did not finish",
};

/** A call with its input and its result, as paragraphs. */
export function toolMarkdown(call: unknown, tool: ToolCall, parts: unknown[]): string[] {
  const { name, title } = fieldsOf(call);
  const { state, resultIndex = -1, outputIndexes, diffIndexes } = tool;
  const { command, plan, path, changes, rest } = toolInput(
    call,
    diffIndexes.map((index) => parts[index]),
  );
  const { content = printedText(outputIndexes.map((index) => parts[index])), exit_code } = fieldsOf(parts[resultIndex]);
  const exitCode = integerOf(exit_code);
  const label = titleBeside(textOf(title), command) || textOf(name) || "unnamed";
  const hasEnded = state === "completed" || state === "denied";
  return [
    `**Tool:** ${escaped(label)} (${TOOL_STATES[state]}${exitCode === undefined ? "" : `, exit code ${exitCode}`})`,
    path && `**File:** ${escaped(path)}`,
    command && fenced(revealed(command), "sh"),
    plan && embedded(plan),
    ...changes.flatMap(changeMarkdown),
    rest === undefined ? "" : valueMarkdown(rest),
    ...resultMarkdown(
      state === "failed" ? "Error:" : hasEnded ? "Result:" : "Output so far:",
      typeof content === "string" ? withoutEscapes(content) : content,
    ),
  ];
}

/** Output as it stood on the screen, without its colours. */
function withoutEscapes(output: string): string {
  const content = stripVTControlCharacters(redrawn(output));
  if (!content.includes("\r")) return content;
  return outputLines([{ content }])
    .map(([span]) => span?.content ?? "")
    .join("\n");
}

/** An approval or a question. `command` is that of its call, which has been shown. */
export function approvalMarkdown(approval: Approval, command: unknown): string[] {
  const { title, detail, options, optionId, state, fields, answers } = approval;
  const chosen = options.find(({ id }) => id === optionId)?.label;
  const unanswered = state === "pending" ? "not answered yet" : "never answered";
  const outcome = answers
    ? "answered"
    : chosen === undefined
      ? unanswered
      : fields
        ? "declined"
        : `answered: ${chosen}`;
  const lines = fields?.map(
    (field) => `- ${escaped(field.label + (answers ? `: ${answerText(field, answers)}` : ""))}`,
  );
  return [
    `**${fields ? "Question" : "Approval"}:** ${escaped(`${titleBeside(title, textOf(command)) || "Run this command?"} (${outcome})`)}`,
    detail && detail !== command ? fenced(detail) : "",
    lines?.join("\n") ?? "",
  ];
}
