import { consumeStream, createUIMessageStream, type UIMessage } from "ai";
import { type Message, messageBlocks, type PromptContent } from "../../client/index.js";
import { UiChunks } from "./ui-chunks.js";

/** A stored message as `useChat` would hold it had it watched the message arrive. */
export async function uiMessage(message: Message): Promise<UIMessage> {
  const { id, body } = message;
  if (message.role === "user") {
    const { attachments = [] }: Partial<PromptContent> = Object(message.content);
    const files = attachments.map((data) => ({ type: "data-attachment", id: data.id, data }) as const);
    return { id, role: "user", parts: body ? [...files, { type: "text", text: body }] : files };
  }
  const chunks = new UiChunks(id);
  const ending = message.state === "streaming" ? [] : [{ type: "end", message } as const];
  const updates = messageBlocks(message).flatMap((block) => [
    block,
    ...(block.tool?.outputIndexes ?? []).map((index) => ({ type: "part", index, part: message.parts[index] }) as const),
  ]);
  let built: UIMessage = { id, role: "assistant", parts: [] };
  // Not `readUIMessageStream`, which copies the whole message after every chunk.
  const stream = createUIMessageStream({
    execute({ writer }) {
      writer.write(chunks.start());
      for (const update of [...updates, ...ending]) {
        for (const chunk of chunks.of(update)) writer.write(chunk);
      }
    },
    onFinish({ responseMessage }) {
      built = responseMessage;
    },
  });
  await consumeStream({ stream });
  return built;
}
