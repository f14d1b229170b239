// A message as it reads in the console: its text, steps and approvals, in the order in which they happened.

import { type Block, messageBlocks } from "../../protocol/blocks.js";
import type { Attachment, MessageDraft, PromptContent } from "../../protocol/message.js";
import { fieldsOf, textOf } from "../../protocol/part-fields.js";
import { isoTime } from "../ids.js";
import type { MessageRow } from "../storage/tables.js";
import { embedded, escaped, fenced, valueMarkdown } from "./markdown-text.js";
import { partMarkdown, thinkingMarkdown } from "./part-markdown.js";
import { approvalMarkdown, toolMarkdown } from "./tool-markdown.js";

/** A message with all its text. `content` and each part are JSON text. */
export type WholeMessage = MessageDraft<string> & Pick<MessageRow, "role" | "senderId" | "createdAt" | "content">;

/** Formatting takes memory for each of these, so text with more than `MAX_MARKS` of them is given as it is. */
const MARKS_IN_TEXT = /[\n`\\<]/g;
const MARKS_IN_JSON = /[^a-z\d.\u0080-\uffff]/gi;
const MAX_MARKS = 2_000_000;

function isTooDense(texts: string[], marks: RegExp): boolean {
  let count = 0;
  for (const text of texts) {
    marks.lastIndex = 0;
    while (marks.test(text)) if (++count > MAX_MARKS) return true;
  }
  return false;
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi;

/** One message under a heading that names its author. */
export function messageMarkdown(message: WholeMessage, agentName: string): string {
  const isPrompt = message.role === "user";
  const heading = `## ${escaped(isPrompt ? message.senderId : agentName)}, ${isoTime(message.createdAt)}`;
  const paragraphs = isPrompt
    ? promptParagraphs(message.body, (JSON.parse(message.content) as PromptContent).attachments)
    : replyParagraphs(message, agentName);
  return [heading, ...paragraphs].filter((paragraph) => paragraph.trim()).join("\n\n");
}

/** Numbers are read as text, which is all that is needed of them, so that each keeps its digits. */
function parse(json: string): unknown {
  return JSON.parse(json.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? token : `"${token}"`)));
}

const prose = (text: string): string =>
  isTooDense([text], MARKS_IN_TEXT) ? fenced(text) : embedded(text.replace(/^\s*\n/, "").trimEnd());

function promptParagraphs(text: string, attachments: Attachment[] = []): string[] {
  return [prose(text), ...attachments.map(({ name, size }) => `*Attached: ${escaped(name)} (${size} bytes)*`)];
}

function replyParagraphs(message: WholeMessage, agentName: string): string[] {
  if (isTooDense([message.content, ...message.parts], MARKS_IN_JSON)) {
    const json = fenced(message.parts.join("\n") || message.content, "json");
    return [...replyParagraphs({ ...message, content: "{}", parts: [] }, agentName), "**Too much to format:**", json];
  }
  const parts = message.parts.map(parse);
  const blocks = messageBlocks({ ...message, parts });
  const results = new Set(blocks.flatMap(({ tool }) => (tool ? [tool.resultIndex, ...tool.diffIndexes] : [])));
  const commands = new Map(blocks.map((block) => [block.tool?.approval, partOf(block).command]));
  const paragraphs = blocks.length > 0 ? [] : [contentMarkdown(parse(message.content))];
  // A long thought streams as a row of parts.
  let thought = "";
  for (const [index, block] of blocks.entries()) {
    const language = languageAfter(blocks[index - 1]);
    if (block.type === "approval") paragraphs.push(...approvalMarkdown(block.approval, commands.get(block.approval)));
    else if (block.type === "steer") {
      const { senderId, text, attachments } = block.steer;
      paragraphs.push(`## ${escaped(senderId)}, during the reply`, ...promptParagraphs(text, attachments));
      paragraphs.push(`## ${escaped(agentName)}, continued`);
    } else if (block.type === "text")
      paragraphs.push(language === undefined ? prose(block.text) : fenced(block.text, language));
    else if (block.tool) paragraphs.push(...toolMarkdown(block.part, block.tool, parts));
    else if (thoughtOf(block) !== undefined) {
      thought += thoughtOf(block);
      if (thoughtOf(blocks[index + 1]) !== undefined) continue;
      if (thought.trim()) paragraphs.push(thinkingMarkdown(thought));
      thought = "";
    } else if (!results.has(block.index) && languageAfter(block) === undefined)
      paragraphs.push(...partMarkdown(block.part));
  }
  const hasSaidWhy = message.stopReason === "error" && partOf(blocks.at(-1)).kind === "error";
  const ending = hasSaidWhy ? "" : endingOf(message);
  return [...paragraphs, ending && `*${escaped(ending)}*`];
}

const partOf = (block?: Block): Record<string, unknown> => fieldsOf(block?.type === "part" && block.part);

function thoughtOf(block?: Block): string | undefined {
  const { type, text } = partOf(block);
  return type === "thinking" && typeof text === "string" ? text : undefined;
}

/** The language of the text that follows, if this part says that it is code. */
function languageAfter(block?: Block): string | undefined {
  const { type, kind, data } = partOf(block);
  return type === "custom" && kind === "code" ? textOf(fieldsOf(data).language) : undefined;
}

/** An agent that sends messages of its own may put what it says into `content` alone. */
function contentMarkdown(content: unknown): string {
  const { message, text } = fieldsOf(content);
  return prose(textOf(message ?? text ?? content)) || valueMarkdown(content ?? {});
}

/** Why a reply is not whole, if it is not. */
function endingOf({ state, stopReason, queued }: WholeMessage): string {
  if (state === "streaming") return queued ? "Waiting to start." : "Still being written.";
  if (state === "cancelled") return "Stopped before it was finished.";
  if (state === "refused") return "The agent declined to do this.";
  if (stopReason === "max_tokens" || stopReason === "max_turn_requests")
    return "The agent reached its limit for one reply.";
  if (state === "completed") return "";
  if (stopReason === "agent_lost") return "The agent went away before it had finished.";
  if (stopReason === "restored") return "The hub was restored from a backup, and cannot tell how this reply ended.";
  if (stopReason === "too_large") return "The reply grew too large, so the hub ended it.";
  return `The agent ran into an error and could not finish${stopReason && stopReason !== "error" ? ` (${stopReason})` : ""}.`;
}
