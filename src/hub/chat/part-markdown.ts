// The parts of a reply as Markdown. A part is whatever JSON an agent has sent, so no shape is trusted.

import { structuredPatch } from "diff";
import { fieldsOf, textOf } from "../../protocol/part-fields.js";
import { type FileChange, fileChangeOf } from "../../protocol/tool-content.js";
import { codeSpan, embedded, escaped, fenced, prefixed, valueMarkdown } from "./markdown-text.js";

/** Comparing takes quadratic time. Past these bounds, both texts are given whole. */
const MAX_CHANGED_LINES = 1000;
const MAX_COMPARED_LENGTH = 1_000_000;

/** What a tool has answered, under a label. */
export function resultMarkdown(label: string, content: unknown): string[] {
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
  const { entries, message, severity } = fieldsOf(data);
  if (type === "text" && typeof text === "string") return [embedded(text)];
  if (type === "tool_result")
    return resultMarkdown(fields.is_error === true ? "**Tool error:**" : "**Tool result:**", fields.content);
  if ((type === "file" || type === "source") && typeof url === "string") {
    return [`**${type === "file" ? "File" : "Source"}:** ${reference(textOf(name ?? title), url)}`];
  }
  if (type !== "custom") {
    return textOf(type) ? [`**${escaped(textOf(type))}:**`, valueMarkdown(fields)] : [valueMarkdown(part)];
  }
  const change = fileChangeOf(part);
  if (change) return changeMarkdown(change);
  if (kind === "plan" && Array.isArray(entries)) return ["**Plan:**", entries.map(planEntry).join("\n")];
  if ((kind === "notice" || kind === "error") && typeof message === "string") {
    const label =
      kind === "error" || severity === "error" ? "**Error:**" : severity === "warning" ? "**Warning:**" : "**Note:**";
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

/** A change to a file, as a diff. */
export function changeMarkdown(change: FileChange): string[] {
  return [`**Changed:** ${escaped(change.path)}`, fenced(diffOf(change), "diff")];
}

/** A change in the unified format. */
export function diffOf({ oldText, newText, starts }: FileChange): string {
  const patch =
    oldText.length + newText.length <= MAX_COMPARED_LENGTH &&
    structuredPatch("", "", oldText, newText, "", "", { context: 3, maxEditLength: MAX_CHANGED_LINES });
  if (!patch) {
    const marked = (text: string, sign: string): string => text && `${prefixed(text.replace(/\n$/, ""), sign)}\n`;
    return marked(oldText, "-") + marked(newText, "+");
  }
  return patch.hunks
    .flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      starts ? `@@ -${oldStart + starts.old - 1},${oldLines} +${newStart + starts.new - 1},${newLines} @@` : "@@",
      ...lines,
    ])
    .join("\n");
}

function planEntry(entry: unknown): string {
  const { content, status } = fieldsOf(entry);
  const progress = status === "in_progress" ? " (in progress)" : "";
  return `- [${status === "completed" ? "x" : " "}] ${escaped(textOf(content))}${progress}`;
}
