// A user's UI message as a prompt. The hub has the history, so no other message is sent.

import type { FileUIPart, UIMessage } from "ai";
import type { Client, SentPrompt } from "../../client/index.js";
import type { JsonObject } from "../../harness/index.js";

/**
 * The hub's id of each message that a chat has sent, or `null` if the hub does not have it. It is kept by client,
 * since a component may make a new transport each time that it renders.
 */
const promptIds = new WeakMap<Client, Map<string, string | null>>();

export const promptIdOf = (client: Client, messageId: string): string =>
  promptIds.get(client)?.get(messageId) ?? messageId;

/** `replaces` says that the message has been sent before, so that its turn and all later ones are superseded. */
export async function sendPrompt(
  client: Client,
  chatId: string,
  message: UIMessage,
  { replaces, isRegenerate, body }: { replaces: boolean; isRegenerate: boolean; body: object | undefined },
): Promise<SentPrompt> {
  const ids = promptIds.get(client) ?? new Map<string, string | null>();
  promptIds.set(client, ids);
  // After a send that failed, `regenerate()` is how a page tries again.
  const isNew = !replaces || ids.get(message.id) === null;
  if (isNew) ids.set(message.id, null);
  const context = body as JsonObject | undefined;
  async function send(): Promise<SentPrompt> {
    const promptId = promptIdOf(client, message.id);
    const text = message.parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
    if (isRegenerate && !isNew) return client.regenerate(chatId, promptId, { context });
    const attachmentIds = await attachmentsOf(client, chatId, message);
    const metadata = message.metadata as JsonObject | undefined;
    if (isNew) return client.send(chatId, text, { attachmentIds, context, metadata });
    // The page has dropped the old metadata, which the hub would keep.
    return client.edit(chatId, promptId, text, { attachmentIds, context, metadata: metadata ?? {} });
  }
  const sent = await send();
  ids.set(message.id, sent.requestId);
  return sent;
}

function attachmentsOf(client: Client, chatId: string, { parts }: UIMessage): Promise<string[]> {
  return Promise.all(
    parts.flatMap((part) => {
      if (part.type === "data-attachment" && part.id) return Promise.resolve(part.id);
      return part.type === "file" ? upload(client, chatId, part) : [];
    }),
  );
}

async function upload(client: Client, chatId: string, { url, mediaType, filename }: FileUIPart): Promise<string> {
  if (!/^(data|blob):/i.test(url)) throw new Error("a file must be a data: or blob: URL; download it first");
  const file = new Blob([await (await fetch(url)).blob()], { type: mediaType });
  return (await client.uploadAttachment(chatId, file, { name: filename })).id;
}
