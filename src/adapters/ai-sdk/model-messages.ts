import type { ModelMessage, UserContent } from "ai";
import type { Prompt, PromptAttachment, ResumedPrompt } from "../../harness/index.js";
import { attachmentText, quotedAttachment } from "../attachment-text.js";
import { storedSteps } from "./stored-steps.js";

/**
 * The `messages` for `streamText`: the text of the newest `limit` earlier messages, then the prompt with its files.
 * A reply from `startReply` has no prompt, so it gets only the earlier messages. A resumed reply also gets what it
 * has written so far, with its tool calls and their results.
 */
export async function modelMessages(
  {
    history,
    text,
    attachments = [],
    stored,
  }: Pick<Prompt, "history"> & Partial<Pick<ResumedPrompt, "text" | "attachments" | "stored">>,
  options?: { limit?: number },
): Promise<ModelMessage[]> {
  const [earlier, files] = await Promise.all([history(options), Promise.all(attachments.map(contentOf))]);
  const messages: ModelMessage[] = [
    ...earlier.map(
      ({ role, text: content }): ModelMessage => ({ role: role === "user" ? "user" : "assistant", content }),
    ),
    { role: "user", content: text ? [{ type: "text", text }, ...files] : files },
    ...(stored ? storedSteps(stored) : []),
  ];
  // Providers refuse an empty message, which a reply that was stopped early is.
  return messages.filter(({ content }) => content.length > 0);
}

async function contentOf({ name, mimeType, read }: PromptAttachment): Promise<Exclude<UserContent, string>[number]> {
  const data = await read();
  const text = attachmentText(data, mimeType);
  if (text !== undefined) return { type: "text", text: quotedAttachment(name, text) };
  return { type: "file", data, mediaType: mimeType, filename: name };
}
