import type { ContentBlock, PromptCapabilities } from "@agentclientprotocol/sdk";
import type { PromptAttachment } from "../../harness/index.js";
import { attachmentText, quotedAttachment } from "../attachment-text.js";
import type { Turn } from "./turn.js";

/** A prompt in the forms that its agent accepts. The reply says which files had to be left out. */
export async function promptBlocks({ prompt, parts }: Turn, accepts: PromptCapabilities = {}): Promise<ContentBlock[]> {
  const blocks: ContentBlock[] = prompt.text ? [{ type: "text", text: prompt.text }] : [];
  for (const attachment of prompt.attachments) {
    const block = blockOf(attachment, await attachment.read(), accepts);
    if (block) blocks.push(block);
    else parts.notice(`This agent does not accept ${attachment.mimeType}, so it has not seen ${attachment.name}.`);
  }
  if (blocks.length === 0) throw new Error("the prompt has nothing that this agent can read; add some text");
  return blocks;
}

function blockOf(
  { name, mimeType }: PromptAttachment,
  bytes: Buffer,
  accepts: PromptCapabilities,
): ContentBlock | undefined {
  const uri = `attachment:${encodeURIComponent(name)}`;
  const text = attachmentText(bytes, mimeType);
  if (text !== undefined) {
    if (accepts.embeddedContext) return { type: "resource", resource: { uri, mimeType, text } };
    return { type: "text", text: quotedAttachment(name, text) };
  }
  const data = bytes.toString("base64");
  if (mimeType.startsWith("image/") && accepts.image) return { type: "image", mimeType, data };
  if (mimeType.startsWith("audio/") && accepts.audio) return { type: "audio", mimeType, data };
  return accepts.embeddedContext ? { type: "resource", resource: { uri, mimeType, blob: data } } : undefined;
}
