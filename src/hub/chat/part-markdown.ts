// The parts of a reply as Markdown. A part is whatever JSON an agent has sent, so no shape is trusted.

import { structuredPatch } from "diff";
import type { ToolState } from "../../protocol/tool-calls.js";
import { codeSpan, embedded, escaped, fenced, prefixed, valueMarkdown } from "./markdown-text.js";

/** Comparing takes quadratic time. Past these bounds, both texts are given whole. */
const MAX_CHANGED_LINES = 1000;
const MAX_COMPARED_LENGTH = 1_000_000;

const TOOL_STATES: Record<ToolState, string> = {
  pending: "not started",
  waiting: "waiting for approval",
  running: "running",
  completed: "completed",
  failed: "failed",
  denied: "denied",
  unfinished: "did not finish",
};

/** The members of a value, of which anything but an object has none. */
export const fieldsOf = (value: unknown): Record<string, unknown> =>
  typeof value === "object" && value ? { ...value } : {};

/** A value if it is text, or else no text. */
export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");

/** A tool call with its input and its result, as paragraphs. */
export function toolMarkdown(call: unknown, state: ToolState, result: unknown): string[] {
  const { name, title, arguments: input } = fieldsOf(call);
  const hasEnded = state === "completed" || state === "denied";
  return [
    `**Tool:** ${escaped(textOf(title) || textOf(name) || "unnamed")} (${TOOL_STATES[state]})`,
    input === undefined || input === null ? "" : valueMarkdown(input),
    ...resultMarkdown(state === "failed" ? "Error:" : hasEnded ? "Result:" : "Output so far:", result),
  ];
}

function resultMarkdown(label: string, result: unknown): string[] {
  const { content } = fieldsOf(result);
  if (content === undefined || content === null || content === "") return [];
  const words = Array.isArray(content) ? content.map(fieldsOf).filter(({ type }) => type === "text") : [];
  const isWords = Array.isArray(content) && words.length === content.length;
  const shown = valueMarkdown(isWords ? words.map(({ text }) => textOf(text)).join("\n") : content);
  return shown ? [label, shown] : [];
}

/** A thought, as a quote. */
export const thinkingMarkdown = (text: string): string => prefixed(`*Thinking*\n\n${embedded(text.trim())}`, "> ");

/** Any other part, as paragraphs. One that is unknown, or has the wrong shape, is a list of its fields. */
export function partMarkdown(part: unknown): string[] {
  const { type, ...fields } = fieldsOf(part);
  const { text, url, name, title, kind, data } = fields;
  const { path, oldText, newText, entries, message } = fieldsOf(data);
  if (type === "text" && typeof text === "string") return [embedded(text)];
  if (type === "tool_result")
    return resultMarkdown(fields.is_error === true ? "**Tool error:**" : "**Tool result:**", part);
  if ((type === "file" || type === "source") && typeof url === "string") {
    return [`**${type === "file" ? "File" : "Source"}:** ${reference(textOf(name ?? title), url)}`];
  }
  if (type !== "custom") {
    return textOf(type) ? [`**${escaped(textOf(type))}:**`, valueMarkdown(fields)] : [valueMarkdown(part)];
  }
  if (kind === "diff" && typeof newText === "string") {
    return [`**Changed:** ${escaped(textOf(path))}`, fenced(diffOf(textOf(oldText), newText), "diff")];
  }
  if (kind === "plan" && Array.isArray(entries)) return ["**Plan:**", entries.map(planEntry).join("\n")];
  if ((kind === "notice" || kind === "error") && typeof message === "string") {
    const label = kind === "error" ? "**Error:**" : "**Note:**";
    return message.trim().includes("\n") ? [label, fenced(message)] : [`${label} ${escaped(message)}`];
  }
  return [`**${escaped(textOf(kind) || "Data")}:**`, valueMarkdown(data ?? {})];
}

/** Only a web address becomes a link. A `data:` URL is the file itself, which nobody reads. */
function reference(name: string, url: string): string {
  if (url.startsWith("data:")) return escaped(name || "unnamed");
  if (/^https?:\/\/[^\s<>\\]+$/i.test(url)) return name ? `[${escaped(name)}](<${url}>)` : `<${url}>`;
  return `${escaped(name)} ${codeSpan(url.replace(/\s/g, " "))}`.trim();
}

function diffOf(oldText: string, newText: string): string {
  const patch =
    oldText.length + newText.length <= MAX_COMPARED_LENGTH &&
    structuredPatch("", "", oldText, newText, "", "", { context: 3, maxEditLength: MAX_CHANGED_LINES });
  if (!patch) {
    const marked = (text: string, sign: string): string => text && `${prefixed(text.replace(/\n$/, ""), sign)}\n`;
    return marked(oldText, "-") + marked(newText, "+");
  }
  return patch.hunks
    .flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...lines,
    ])
    .join("\n");
}

function planEntry(entry: unknown): string {
  const { content, status } = fieldsOf(entry);
  const progress = status === "in_progress" ? " (in progress)" : "";
  return `- [${status === "completed" ? "x" : " "}] ${escaped(textOf(content))}${progress}`;
}
