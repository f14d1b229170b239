import { consumeStream, createUIMessageStream, isToolUIPart, type UIMessage } from "ai";
import { type Message, messageBlocks, type PromptContent } from "../../client/index.js";
import { callsIn, lacksAnswers } from "./model-parts.js";
import { metadataOf, UiChunks } from "./ui-chunks.js";
import type { ApprovalResponseChunk } from "./ui-tool-call.js";

/** Whether a reply does nothing more until a call gets its approval, or its output from a page. */
export function waitsForPage({ state, parts, approvals }: Message): boolean {
  if (state !== "streaming" || approvals.length === 0) return false;
  const byId = new Map(approvals.map((approval) => [approval.id, approval]));
  return lacksAnswers(
    callsIn(parts).map(({ use }) => ({
      use,
      approval: use.needs && byId.get(use.needs.id),
      hasResult: use.state !== "pending",
    })),
  );
}

/** A stored message as `useChat` would hold it had it watched the message arrive. */
export async function uiMessage(message: Message): Promise<UIMessage> {
  const { id, body, metadata } = message;
  if (message.role === "user") {
    const { attachments = [] }: Partial<PromptContent> = Object(message.content);
    const files = attachments.map((data) => ({ type: "data-attachment", id: data.id, data }) as const);
    return {
      id,
      role: "user",
      parts: body ? [...files, { type: "text", text: body }] : files,
      ...(metadata && { metadata }),
    };
  }
  const chunks = new UiChunks(id);
  const ending = message.state === "streaming" ? [] : [{ type: "end", message } as const];
  const updates = messageBlocks(message).flatMap((block) => [
    block,
    ...(block.tool?.outputIndexes ?? []).map((index) => ({ type: "part", index, part: message.parts[index] }) as const),
  ]);
  let built: UIMessage = { id, role: "assistant", parts: [] };
  const responses = new Map<string, ApprovalResponseChunk>();
  // Not `readUIMessageStream`, which copies the whole message after every chunk.
  const stream = createUIMessageStream({
    execute({ writer }) {
      writer.write(chunks.start());
      writer.write({ type: "message-metadata", messageMetadata: metadataOf(message) });
      for (const chunk of [...updates, ...ending].flatMap((update) => [...chunks.of(update)])) {
        const response = chunk as unknown as ApprovalResponseChunk;
        if (response.type === "tool-approval-response") responses.set(response.approvalId, response);
        writer.write(chunk);
      }
    },
    onFinish({ responseMessage }) {
      built = responseMessage;
    },
  });
  await consumeStream({ stream });
  // Version 6 has passed over the responses.
  for (const part of built.parts.filter(isToolUIPart)) {
    const response = part.approval && responses.get(part.approval.id);
    if (!response) continue;
    const { approved, reason } = response;
    const state = part.state === "approval-requested" ? "approval-responded" : part.state;
    Object.assign(part, { state, approval: { ...part.approval, approved, ...(reason && { reason }) } });
  }
  return built;
}
