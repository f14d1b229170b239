// A message as it reads in the console: its text, steps and approvals, in the order in which they happened.

import { type Block, messageBlocks } from "../../protocol/blocks.js";
import type { Attachment, PromptContent } from "../../protocol/message.js";
import { fieldsOf, textOf } from "../../protocol/part-fields.js";
import { isoTime } from "../ids.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { embedded, escaped, fenced, valueMarkdown } from "./markdown-text.js";
import { partMarkdown, thinkingMarkdown } from "./part-markdown.js";
import { approvalMarkdown, toolMarkdown } from "./tool-markdown.js";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi;

/** One message under a heading that names its author. */
export function messageMarkdown(message: StoredMessage, agentName: string): string {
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

const prose = (text: string): string => embedded(text.replace(/^\s*\n/, "").trimEnd());

function promptParagraphs(text: string, attachments: Attachment[] = []): string[] {
  return [prose(text), ...attachments.map(({ name, size }) => `*Attached: ${escaped(name)} (${size} bytes)*`)];
}

function replyParagraphs(message: StoredMessage, agentName: string): string[] {
  const parts = message.parts.map(parse);
  // `messageBlocks` keeps its answer for as long as the offsets live, and the hub holds those for long.
  const blocks = messageBlocks({ ...message, parts, partOffsets: [...message.partOffsets] });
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
  const ending = endingOf(message);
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
function endingOf({ state, stopReason, queued }: StoredMessage): string {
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
