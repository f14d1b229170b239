import { pathToFileURL } from "node:url";
import type { ContentBlock, PromptCapabilities } from "@agentclientprotocol/sdk";
import type { Prompt, PromptAttachment } from "../../harness/index.js";
import { attachmentText, quotedAttachment } from "../attachment-text.js";
import type { AttachmentFiles } from "./attachment-files.js";
import type { AgentConnection } from "./connection.js";

/** The images that models take. Another kind, such as a phone's HEIC, would fail the request. */
const MODEL_IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** A prompt in the forms that its agent accepts. An attachment that fits none of them is saved, and linked. */
export async function promptBlocks(
  prompt: Pick<Prompt, "text" | "attachments" | "conversationId">,
  files: AttachmentFiles,
  { agentName, capabilities }: AgentConnection,
): Promise<ContentBlock[]> {
  const blocks: ContentBlock[] = prompt.text ? [{ type: "text", text: prompt.text }] : [];
  for (const attachment of prompt.attachments) {
    const bytes = await attachment.read();
    const block = embedded(attachment, bytes, capabilities.promptCapabilities ?? {});
    if (block) blocks.push(block);
    else blocks.push(...linked(attachment, await files.save(prompt.conversationId, attachment.name, bytes)));
  }
  // OpenCode gives its model the linked bytes, and one file that the model cannot read then fails every later prompt.
  return agentName === "OpenCode" ? blocks.filter(({ type }) => type !== "resource_link") : blocks;
}

function embedded(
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
  if (MODEL_IMAGE_TYPES.includes(mimeType) && accepts.image) return { type: "image", mimeType, data };
  if (mimeType.startsWith("audio/") && accepts.audio) return { type: "audio", mimeType, data };
  // An agent that accepts resources may still skip, without a word, any blob that its model cannot read.
  const isEmbeddable = mimeType === "application/pdf" && accepts.embeddedContext;
  return isEmbeddable ? { type: "resource", resource: { uri, mimeType, blob: data } } : undefined;
}

/** The sentence is for agents that show their model only a link's address, or drop a link that leaves their folder. */
function linked({ name, mimeType, size }: PromptAttachment, path: string): ContentBlock[] {
  return [
    { type: "text", text: `\nThe attached file ${JSON.stringify(name)} is at ${path}\n` },
    { type: "resource_link", uri: pathToFileURL(path).href, name, mimeType, size },
  ];
}
