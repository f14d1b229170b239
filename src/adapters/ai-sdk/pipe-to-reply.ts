import type { FinishReason, TextStreamPart, ToolSet } from "ai";
import { messageOf } from "../../client/index.js";
import type { StoredReply } from "../../harness/index.js";
import { markInterruptedCalls } from "../interrupted-calls.js";
import { type AnnotatedReply, annotationsOf } from "./annotations.js";
import type { ModelCall } from "./model-parts.js";
import { type RewritableReply, StepLog, type StepResult } from "./step-log.js";
import { forgetCall, openCall } from "./stored-calls.js";
import { type StreamPart, StreamWriter } from "./stream-writer.js";

type Ending = (options: { stopReason: string }) => Promise<unknown>;

/** Where `pipeToReply` writes. What `serveAgent` and `startReply` give their handlers is one. */
export interface PipeTarget {
  reply: RewritableReply & AnnotatedReply & { finalize: Ending; refuse: Ending; cancel: Ending };
  /** Once it aborts, nothing more is written. Give it to `streamText` too, so that the model stops. */
  signal?: AbortSignal;
  /** What a resumed reply holds. Its tool calls that were under way are marked as interrupted. */
  stored?: StoredReply;
}

/** What `pipeToReply` stores besides the stream. */
export interface PipeOptions<Tools extends ToolSet = ToolSet> {
  /** Called for each part of the stream, as by `toUIMessageStream`. What it answers is merged into the reply's metadata. */
  messageMetadata?(options: { part: TextStreamPart<Tools> }): object | undefined;
}

/** What `streamText` answers. */
export interface ModelStream<Tools extends ToolSet> {
  fullStream: AsyncIterable<TextStreamPart<Tools>>;
  steps?: PromiseLike<readonly StepResult[]>;
}

/** The ways in which a model's answer can be whole. After any other, its unfinished tool calls will never run. */
const WHOLE_ANSWERS = ["stop", "tool-calls", "other"];

/**
 * Writes a `streamText` result into a reply: text, reasoning, tool calls and results, sources and files.
 * It throws the stream's error. It ends the reply only if the stream was aborted, filtered or cut off by its length.
 */
export async function pipeToReply<Tools extends ToolSet>(
  result: ModelStream<Tools>,
  target: PipeTarget,
  options?: PipeOptions<Tools>,
): Promise<void> {
  if (target.stored) markInterruptedCalls(target.reply, target.stored);
  const unanswered = await writeStream(result, target, options);
  const asking = unanswered.find(({ needs }) => needs?.kind === "approval");
  if (asking)
    throw new Error(`the tool "${asking.name}" waits for a person's approval; use streamToReply to ask for it`);
}

/** Answers the calls that the stream has left to a person or a page, each with what it needs. */
export async function writeStream<Tools extends ToolSet>(
  result: ModelStream<Tools>,
  { reply, signal, stored }: PipeTarget,
  { messageMetadata }: PipeOptions<Tools> = {},
): Promise<ModelCall[]> {
  const log = new StepLog(reply);
  const writer = new StreamWriter(log, stored?.parts ?? []);
  const annotations = annotationsOf(reply, stored);
  let outcome: FinishReason | "interrupted" | "abort" | undefined;
  let failure: Error | undefined;
  try {
    for await (const event of result.fullStream as AsyncIterable<StreamPart<Tools>>) {
      if (signal?.aborted) return [];
      // After an error, only the stream's own ending is waited for, since the steps' results come with it.
      if (failure && !/^finish|-end$/.test(event.type)) break;
      if (event.type === "error") failure = providerError(event.error);
      else if (event.type === "finish") outcome ??= event.finishReason;
      else if (event.type === "abort") outcome = "abort";
      else writer.write(event);
      if (event.type === "finish-step" && event.usage) annotations.addUsage(event.usage);
      annotations.addMetadata(messageMetadata?.({ part: event as TextStreamPart<Tools> }));
      if (event.type === "tool-call") openCall(reply, event.toolCallId).markWritten();
      if (event.type === "tool-result" || event.type === "tool-error") forgetCall(reply, event.toolCallId);
    }
  } catch (error) {
    throw failure ?? error;
  } finally {
    writer.endTools({ isCutShort: failure !== undefined || !WHOLE_ANSWERS.includes(outcome ?? "") });
  }
  if (outcome && outcome !== "abort") log.keepOnly((await result.steps?.then(undefined, () => [])) ?? []);
  // Whoever aborted the signal ends the reply, and knows why.
  if (signal?.aborted) return [];
  if (failure) throw failure;
  if (outcome === "error") throw new Error("the model ended its answer with an error");
  if (outcome === "interrupted") throw new Error("the model's stream ended before its answer did");
  if (outcome === "abort") await reply.cancel({ stopReason: "aborted" });
  if (outcome === "length") await reply.finalize({ stopReason: "max_tokens" });
  if (outcome === "content-filter") await reply.refuse({ stopReason: "refusal" });
  return outcome === "stop" || outcome === "tool-calls" ? writer.unanswered : [];
}

/** Providers pass on an error in a stream as the plain object that their server sent. */
function providerError(error: unknown): Error {
  if (error instanceof Error) return error;
  const isData = typeof error === "object" && error !== null;
  const message = isData ? (Object(error).message ?? JSON.stringify(error)) : error;
  return new Error(messageOf(message), { cause: error });
}
