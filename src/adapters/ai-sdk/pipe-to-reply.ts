import type { FinishReason, GeneratedFile, TextStreamPart, ToolSet } from "ai";
import { messageOf } from "../../client/index.js";
// Not through the SDK's index, which does not load in a browser.
import { UserFacingError } from "../../harness/agent/user-facing-error.js";
import type { StoredReply } from "../../harness/index.js";
import { markInterruptedCalls } from "../interrupted-calls.js";
import { ReplyParts } from "../reply-parts.js";
import { type RewritableReply, StepLog, type StepResult } from "./step-log.js";
import { forgetCall, openCall } from "./stored-calls.js";

type Ending = (options: { stopReason: string }) => Promise<unknown>;

/** Where `pipeToReply` writes. What `serveAgent` and `startReply` give their handlers is one. */
export interface PipeTarget {
  reply: RewritableReply & { finalize: Ending; refuse: Ending; cancel: Ending };
  /** Once it aborts, nothing more is written. Give it to `streamText` too, so that the model stops. */
  signal?: AbortSignal;
  /** What a resumed reply holds. Its tool calls that were under way are marked as interrupted. */
  stored?: StoredReply;
}

/** The parts of version 6, and those of version 7 that change a reply. */
type StreamPart<Tools extends ToolSet> =
  TextStreamPart<Tools> | { type: "reset-step" } | { type: "reasoning-file"; file: GeneratedFile };

/** The ways in which a model's answer can be whole. After any other, its unfinished tool calls will never run. */
const WHOLE_ANSWERS = ["stop", "tool-calls", "other"];

/**
 * Writes a `streamText` result into a reply: text, reasoning, tool calls and results, sources and files.
 * It throws the stream's error. It ends the reply only if the stream was aborted, filtered or cut off by its length.
 */
export async function pipeToReply<Tools extends ToolSet>(
  result: { fullStream: AsyncIterable<TextStreamPart<Tools>>; steps?: PromiseLike<readonly StepResult[]> },
  { reply, signal, stored }: PipeTarget,
): Promise<void> {
  if (stored) markInterruptedCalls(reply, stored);
  const log = new StepLog(reply);
  let parts = new ReplyParts(log);
  let outcome: FinishReason | "interrupted" | "abort" | undefined;
  let failure: Error | undefined;
  try {
    for await (const event of result.fullStream as AsyncIterable<StreamPart<Tools>>) {
      if (signal?.aborted) return;
      // After an error, only the stream's own ending is waited for, since the steps' results come with it.
      if (failure && !/^finish|-end$/.test(event.type)) break;
      if (event.type === "error") failure = providerError(event.error);
      else if (event.type === "finish") outcome ??= event.finishReason;
      else if (event.type === "abort") outcome = "abort";
      else if (event.type === "finish-step") log.finishStep();
      else if (event.type === "reset-step") {
        log.resetStep();
        parts = new ReplyParts(log);
      } else write(event, parts);
      if (event.type === "tool-call") openCall(reply, event.toolCallId).markWritten();
      if (event.type === "tool-result" || event.type === "tool-error") forgetCall(reply, event.toolCallId);
    }
  } catch (error) {
    throw failure ?? error;
  } finally {
    parts.endTools({ isCutShort: failure !== undefined || !WHOLE_ANSWERS.includes(outcome ?? "") });
  }
  if (outcome && outcome !== "abort") log.keepOnly((await result.steps?.then(undefined, () => [])) ?? []);
  // Whoever aborted the signal ends the reply, and knows why.
  if (signal?.aborted) return;
  if (failure) throw failure;
  if (outcome === "error") throw new Error("the model ended its answer with an error");
  if (outcome === "interrupted") throw new Error("the model's stream ended before its answer did");
  if (outcome === "abort") await reply.cancel({ stopReason: "aborted" });
  if (outcome === "length") await reply.finalize({ stopReason: "max_tokens" });
  if (outcome === "content-filter") await reply.refuse({ stopReason: "refusal" });
}

function write<Tools extends ToolSet>(event: StreamPart<Tools>, parts: ReplyParts): unknown {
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
      // Any other error's text may hold keys or other people's data.
      const output = event.error instanceof UserFacingError ? event.error.message : "The tool failed.";
      return parts.changeTool(event.toolCallId, { name: event.toolName, state: "failed", output });
    }
    case "tool-output-denied":
      return parts.changeTool(event.toolCallId, { name: event.toolName, state: "failed", output: "Denied." });
    case "tool-approval-request":
      // The SDK has decided by itself, and the call's result or its denial follows.
      if ("isAutomatic" in event && event.isAutomatic) return undefined;
      throw new Error(
        `the tool "${event.toolCall.toolName}" waits for a person's approval; call requestApproval in its execute instead`,
      );
    case "source":
      if (event.sourceType === "url") return parts.add({ type: "source", url: event.url, title: event.title });
      return parts.add({ type: "custom", kind: "document", data: { title: event.title, filename: event.filename } });
    case "file":
    case "reasoning-file": {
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
