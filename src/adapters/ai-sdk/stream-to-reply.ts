// The AI SDK ends its stream when a call needs an approval or a page's output, and expects a new request with the
// answer. Here the reply stays open instead, and asks through the hub, where any device can answer.

import type { ModelMessage, ToolSet } from "ai";
import type { QuestionField, ReplyContext, ResumedPrompt, StoredReply } from "../../harness/index.js";
import { markInterruptedCalls } from "../interrupted-calls.js";
import { ReplyParts } from "../reply-parts.js";
import { type ModelMessagesOptions, modelMessages } from "./model-messages.js";
import { callsIn, isAllowed, type ModelCall, type Need } from "./model-parts.js";
import { type ModelStream, type PipeOptions, writeStream } from "./pipe-to-reply.js";
import { openCall } from "./stored-calls.js";

/** The options of `streamToReply`. */
export interface StreamOptions<Tools extends ToolSet = ToolSet> extends ModelMessagesOptions, PipeOptions<Tools> {
  /** How long a call waits for its answer, after which the reply ends. Default: a day. */
  timeoutMs?: number;
  /** How long a page has to answer a call by itself, before the person is told that it waits. Default: 10,000. */
  quietMs?: number;
}

/** A `streamText` result, with the messages that it adds to the conversation. */
type ModelResult<Tools extends ToolSet> = ModelStream<Tools> & { response: PromiseLike<{ messages: ModelMessage[] }> };

const DAY_MS = 24 * 60 * 60 * 1000;
const QUIET_MS = 10_000;

const OUTPUT_FIELDS: QuestionField[] = [
  { id: "output", type: "text", label: "Its output, as text or JSON", optional: true },
  { id: "error", type: "text", label: "Or why it failed", optional: true },
];

/**
 * Answers with a model: gives `generate` the conversation's messages, and writes its `streamText` result into the reply.
 * If tools need approval or have no `execute`, it waits for the answers and calls `generate` again.
 */
export async function streamToReply<Tools extends ToolSet>(
  context: ReplyContext & Partial<Pick<ResumedPrompt, "text" | "attachments" | "stored">>,
  generate: (messages: ModelMessage[]) => ModelResult<Tools> | PromiseLike<ModelResult<Tools>>,
  { timeoutMs = DAY_MS, quietMs = QUIET_MS, ...options }: StreamOptions<Tools> = {},
): Promise<void> {
  const { reply, signal } = context;
  let { stored } = context;
  for (;;) {
    if (stored && waitingIn(stored).length > 0) {
      if (!(await askAll(context, stored, { timeoutMs, quietMs }))) return;
      stored = await context.readStored();
    }
    const messages = await modelMessages({ ...context, stored }, options);
    if (stored) await beginAnswered(context, stored);
    if (signal.aborted) return;
    const result = await generate(messages);
    const unanswered = await writeStream(result, { reply, signal, stored }, options);
    if (unanswered.length === 0) return;
    await markWaiting(context, unanswered, (await result.response).messages);
    stored = await context.readStored();
  }
}

const waitingIn = ({ parts }: StoredReply): ReturnType<typeof callsIn> =>
  callsIn(parts).filter(({ use }) => use.needs && use.state === "pending");

/** All calls are marked before the first asks, so that a page can tell when it has seen every request. */
async function markWaiting({ reply, readStored }: ReplyContext, calls: ModelCall[], said: ModelMessage[]) {
  const indexes = new Map(callsIn((await readStored()).parts).map(({ index, use }) => [use.id, index]));
  const requests = new Map<string, Need["request"]>();
  for (const part of said.flatMap(({ role, content }) =>
    role === "assistant" && Array.isArray(content) ? content : [],
  )) {
    if (part.type !== "tool-approval-request") continue;
    const { signature, inputSchemaInput, reason }: NonNullable<Need["request"]> = part;
    requests.set(part.approvalId, { signature, inputSchemaInput, reason });
  }
  for (const { needs, ...use } of calls) {
    const index = indexes.get(use.id);
    if (index === undefined || !needs) continue;
    reply.replacePart(index, {
      ...use,
      state: "pending",
      needs: { ...needs, since: Date.now(), request: requests.get(needs.id) },
    });
  }
}

/** Answers whether every call has got its answer. */
async function askAll(
  context: ReplyContext,
  stored: StoredReply,
  { timeoutMs, quietMs }: { timeoutMs: number; quietMs: number },
): Promise<boolean> {
  const parts = new ReplyParts(context.reply);
  async function ask({ index, use }: { index: number; use: ModelCall }): Promise<boolean> {
    const name = use.title ?? use.name;
    const waitedMs = Date.now() - (use.needs?.since ?? Date.now());
    const request = {
      id: use.needs?.id,
      toolUseId: use.id,
      timeoutMs: Math.max(0, timeoutMs - waitedMs),
      onlyWaits: true,
    };
    if (use.needs?.kind === "approval") {
      // Viewers show the call itself, with its input.
      const detail = use.needs.request?.reason;
      return (await context.requestApproval({ ...request, title: `Run ${name}?`, detail })).option !== undefined;
    }
    const title = `What is the result of ${name}?`;
    const detail = JSON.stringify(use.arguments, null, 2);
    const { outcome, answers } = await context.askQuestion({
      ...request,
      title,
      detail,
      quietMs,
      fields: OUTPUT_FIELDS,
    });
    if (outcome === "cancelled") return false;
    const error = outcome === "declined" ? "The user declined to answer." : answers.error;
    parts.adoptTool(index, use);
    parts.changeTool(use.id, { state: error ? "failed" : "completed", output: error ?? outputOf(answers.output) });
    return true;
  }
  // After a restart, a new request would close the stored ones that have not been made again.
  const isNew = ({ use }: { use: ModelCall }): number =>
    Number(!stored.approvals.some(({ id }) => id === use.needs?.id));
  const waiting = waitingIn(stored).sort((a, b) => isNew(a) - isNew(b));
  return (await Promise.all(waiting.map(ask))).every(Boolean);
}

/** A page sends JSON. A person who fills in the form may not. */
function outputOf(answer: unknown = "null"): unknown {
  try {
    return JSON.parse(String(answer));
  } catch {
    return answer;
  }
}

/** Stores that the approved calls begin, before they do, so that a process that resumes the reply runs none again. */
async function beginAnswered({ reply }: ReplyContext, stored: StoredReply): Promise<void> {
  markInterruptedCalls(reply, stored);
  for (const { index, use } of waitingIn(stored)) {
    const isApproved = stored.approvals.some((approval) => approval.id === use.needs?.id && isAllowed(approval));
    reply.replacePart(index, isApproved ? { ...use, state: "running" } : use);
    openCall(reply, use.id).markWritten();
  }
  await reply.flush();
}
