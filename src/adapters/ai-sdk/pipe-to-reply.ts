import type { FinishReason, TextStreamPart, ToolSet } from "ai";
import { messageOf } from "../../client/index.js";
import { ReplyParts, type WritableReply } from "../reply-parts.js";

type Ending = (options: { stopReason: string }) => Promise<unknown>;

/** Where `pipeToReply` writes. A `serveAgent` prompt is one. */
export interface PipeTarget {
  reply: WritableReply & { finalize: Ending; refuse: Ending; cancel: Ending };
  /** Once it aborts, nothing more is written. Give it to `streamText` too, so that the model stops. */
  signal?: AbortSignal;
}

/**
 * Writes a `streamText` result into a reply: text, reasoning, tool calls and results, sources and files.
 * It throws the stream's error. It ends the reply only if the stream was aborted, filtered or cut off by its length.
 */
export async function pipeToReply<Tools extends ToolSet>(
  result: { fullStream: AsyncIterable<TextStreamPart<Tools>> },
  { reply, signal }: PipeTarget,
): Promise<void> {
  const parts = new ReplyParts(reply);
  let outcome: FinishReason | "abort" | undefined;
  try {
    for await (const event of result.fullStream) {
      if (signal?.aborted) return;
      if (event.type === "error") throw providerError(event.error);
      if (event.type === "finish") outcome ??= event.finishReason;
      else if (event.type === "abort") outcome = "abort";
      else write(event, parts);
    }
  } finally {
    parts.endTools({ isCutShort: !outcome || outcome === "abort" || outcome === "error" });
  }
  // Whoever aborted the signal ends the reply, and knows why.
  if (signal?.aborted) return;
  if (outcome === "error") throw new Error("the model ended its answer with an error");
  if (outcome === "abort") await reply.cancel({ stopReason: "aborted" });
  if (outcome === "length") await reply.finalize({ stopReason: "max_tokens" });
  if (outcome === "content-filter") await reply.refuse({ stopReason: "refusal" });
}

function write<Tools extends ToolSet>(event: TextStreamPart<Tools>, parts: ReplyParts): unknown {
  switch (event.type) {
    case "text-delta":
      return parts.say(event.text);
    case "reasoning-delta":
      return parts.think(event.text);
    case "tool-call": {
      const { toolCallId, toolName: name, title, input, dynamic } = event;
      return parts.startTool(toolCallId, { name, title, arguments: input, dynamic, state: "running" });
    }
    case "tool-result": {
      const state = event.preliminary ? "running" : "completed";
      return parts.changeTool(event.toolCallId, { name: event.toolName, state, output: event.output ?? null });
    }
    case "tool-error": {
      const output = providerError(event.error).message;
      return parts.changeTool(event.toolCallId, { name: event.toolName, state: "failed", output });
    }
    case "tool-output-denied":
      return parts.changeTool(event.toolCallId, { name: event.toolName, state: "failed", output: "Denied." });
    case "tool-approval-request":
      throw new Error(
        `the tool "${event.toolCall.toolName}" has needsApproval; call the prompt's requestApproval in its execute instead`,
      );
    case "source":
      if (event.sourceType === "url") return parts.add({ type: "source", url: event.url, title: event.title });
      return parts.add({ type: "custom", kind: "document", data: { title: event.title, filename: event.filename } });
    case "file": {
      const { mediaType, base64 } = event.file;
      return parts.add({ type: "file", url: `data:${mediaType};base64,${base64}`, mime_type: mediaType });
    }
  }
}

/** Providers pass on an error in a stream as the plain object that their server sent. */
function providerError(error: unknown): Error {
  if (error instanceof Error) return error;
  const isData = typeof error === "object" && error !== null;
  const message = isData ? (Object(error).message ?? JSON.stringify(error)) : error;
  return new Error(messageOf(message), { cause: error });
}
