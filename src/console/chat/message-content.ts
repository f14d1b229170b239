import type { Attachment, Message, PromptContent } from "../../client/index.js";

/** The words and files of a person's message, whose `content` the hub itself has written. */
export function promptContent(prompt?: Message): { text: string; attachments: Attachment[] } {
  const content = prompt?.content as Partial<PromptContent> | undefined;
  return { text: content?.message ?? prompt?.body ?? "", attachments: content?.attachments ?? [] };
}

/** An agent that sends messages of its own may put what it says into `content` alone. */
export function hasOwnContent({ content }: Message): boolean {
  return content !== undefined && content !== null && JSON.stringify(content) !== "{}";
}
