// `streamText` runs a tool without waiting for anyone to read its call from the stream. This lets the tool wait.

import type { Prompt } from "../../harness/index.js";

interface Call {
  written: Promise<void>;
  markWritten(): void;
}

/** By reply, the calls that have no result yet. */
const openCalls = new WeakMap<object, Map<string, Call>>();

export function openCall(reply: object, toolCallId: string): Call {
  const calls = openCalls.get(reply) ?? new Map<string, Call>();
  openCalls.set(reply, calls);
  let call = calls.get(toolCallId);
  if (!call) {
    let markWritten = (): void => {};
    const written = new Promise<void>((resolve) => {
      markWritten = resolve;
    });
    call = { written, markWritten };
    calls.set(toolCallId, call);
  }
  return call;
}

/** Some providers use the same ids again in each step. */
export function forgetCall(reply: object, toolCallId: string): void {
  openCalls.get(reply)?.delete(toolCallId);
}

/**
 * Resolves when the hub has stored a tool call that `pipeToReply` writes, and rejects if the reply is stopped first.
 * Await it in `execute` before the tool acts, so that a process that resumes the reply knows of the call.
 */
export async function callStored(
  { reply, signal }: Pick<Prompt, "reply" | "signal">,
  toolCallId: string,
): Promise<void> {
  signal.throwIfAborted();
  const { written, markWritten } = openCall(reply, toolCallId);
  // After an abort `pipeToReply` reads no more calls.
  signal.addEventListener("abort", markWritten);
  await written;
  signal.removeEventListener("abort", markWritten);
  await reply.flush();
  signal.throwIfAborted();
}
