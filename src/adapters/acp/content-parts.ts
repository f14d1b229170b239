// ACP's content as the text and parts of a message.

import type { ContentBlock, ToolCallContent } from "@agentclientprotocol/sdk";
import type { MessagePart } from "../../harness/index.js";
import type { NumberedDiff } from "./line-numbers.js";

export function textOf(block: ContentBlock): string | undefined {
  if (block.type === "text") return block.text;
  return block.type === "resource" && "text" in block.resource ? block.resource.text : undefined;
}

/** A tool's text. ACP's is Markdown, so agents put a code fence around output, which is shown as plain text here. */
export function outputOf(content: ToolCallContent[]): string | undefined {
  const texts = content.flatMap((item) => (item.type === "content" ? (textOf(item.content) ?? []) : []));
  return texts.length > 0 ? texts.map(withoutFence).join("\n") : undefined;
}

function withoutFence(text: string): string {
  const [opening, fence] = text.match(/^(`{3,})[\w-]*\n/) ?? [];
  const closing = `\n${fence}`;
  const end = text.trimEnd().length - closing.length;
  return opening && text.indexOf(closing, opening.length - 1) === end ? text.slice(opening.length, end) : text;
}

/** What a tool has produced besides text and diffs. */
export function attachmentsOf(content: ToolCallContent[]): MessagePart[] {
  return content.flatMap((item) =>
    item.type === "content" && textOf(item.content) === undefined ? partOf(item.content) : [],
  );
}

export function diffPartOf(
  { path, oldText, newText, oldStart, newStart }: NumberedDiff,
  toolUseId: string,
): MessagePart {
  const data = { path, oldText: oldText ?? undefined, newText, oldStart, newStart, toolUseId };
  return { type: "custom", kind: "diff", data };
}

export function partOf(block: ContentBlock): MessagePart {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "resource_link") return { type: "source", url: block.uri, title: block.title ?? block.name };
  if (block.type !== "resource") return filePart(block.data, block.mimeType);
  const { resource } = block;
  return "text" in resource ? { type: "text", text: resource.text } : filePart(resource.blob, resource.mimeType);
}

function filePart(base64: string, mimeType: string | null | undefined): MessagePart {
  const type = mimeType ?? "application/octet-stream";
  return { type: "file", url: `data:${type};base64,${base64}`, mime_type: type };
}
