// ACP's content as the text and parts of a message.

import type { ContentBlock, ToolCallContent } from "@agentclientprotocol/sdk";
import type { MessagePart } from "../../harness/index.js";

export function textOf(block: ContentBlock): string | undefined {
  if (block.type === "text") return block.text;
  return block.type === "resource" && "text" in block.resource ? block.resource.text : undefined;
}

export function outputOf(content: ToolCallContent[]): string | undefined {
  const texts = content.flatMap((item) => (item.type === "content" ? (textOf(item.content) ?? []) : []));
  return texts.length > 0 ? texts.join("\n") : undefined;
}

/** What a tool has produced besides text. */
export function partsOf(item: ToolCallContent, toolUseId: string): MessagePart[] {
  if (item.type === "content") return textOf(item.content) === undefined ? [partOf(item.content)] : [];
  if (item.type !== "diff") return [];
  const { path, oldText, newText } = item;
  return [{ type: "custom", kind: "diff", data: { path, oldText: oldText ?? undefined, newText, toolUseId } }];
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
