// The life of a streaming reply: who may write it, what they may write, and how it ends.

import { Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import type { FinalState } from "../../protocol/message.js";
import { checkPatch } from "../../protocol/patch.js";
import { giveWay } from "../../protocol/slices.js";
import { STEERED, takenSteers } from "../../protocol/steers.js";
import type { AgentState } from "../ledger/agent-state.js";
import { partsGrowth, type StoredPatch } from "../ledger/message-text.js";
import { isSamePart } from "../ledger/spill.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { paceOf } from "../pace.js";
import { bytesIn } from "../storage/long-text.js";
import type { DeliveryRow } from "../storage/tables.js";
import { streamingIn } from "./history.js";
import { findMessage, hasBeenSuperseded, noSuchMessage, patchMessage, setAway } from "./messages.js";
import type { WriterPatch } from "./patch-input.js";
import { ACKED, dropPrompt, enqueue, isNextPrompt, isPrompt, mayHaveStarted, promptOf } from "./queue.js";
import { clearProofOf } from "./views.js";
import { withdrawPrompt } from "./withdrawal.js";

/** The agent's time to end a stopped reply. With the reaper's tick and a commit, it stays within 5 s. */
const STOP_GRACE_MS = 4500;

/** A batch may name thousands of replies that are not in memory. Their rows get this much of the budget. */
const BATCH_SHARE = 1 / 16;
const SLICE_MS = 10;

/** Applies patches in order. Each result is `undefined` or that patch's refusal, which spoils no other. */
export async function writePatches(
  state: AgentState,
  patches: (WriterPatch | Refusal)[],
): Promise<(Refusal | undefined)[]> {
  const results: (Refusal | undefined)[] = [];
  const pace = paceOf(SLICE_MS);
  for (const write of patches) {
    if (write instanceof Refusal) {
      results.push(write);
      continue;
    }
    const { conversationId, messageId } = write;
    if (
      state.messages.rowBytes > BATCH_SHARE * state.core.memory.bytes &&
      !state.messages.peek(conversationId, messageId)
    ) {
      results.push(new Refusal("memory_full", "this batch names too many large replies; send this patch again"));
      continue;
    }
    await pace();
    const reply = await state.message(conversationId, messageId);
    if (reply?.queued) await claim(state, reply);
    const wasStreaming = reply?.state === "streaming";
    results.push(reply ? writePatch(state, reply, write) : noSuchMessage(messageId));
    if (wasStreaming && reply.state !== "streaming") await dropPromptOf(state, reply);
  }
  return results;
}

function writePatch(
  state: AgentState,
  reply: StoredMessage,
  { receipt, patch: sent }: WriterPatch,
): Refusal | undefined {
  const isWriter = reply.writerEpoch === state.caller.epoch;
  const proof = clearProofOf(reply);
  if (proof && !isWriter) return noSuchMessage(reply.id);

  const earlier = receipt && reply.receipts.get(receipt[0]);
  if (earlier !== undefined) {
    if (earlier === receipt?.[1]) return undefined;
    return new Refusal("idempotency_conflict", "this key has been used for another patch of this reply");
  }

  if (proof && !sent.state) return new Refusal("history_clear_in_progress", "the conversation has been cleared", proof);
  if (reply.state === "streaming" && !isWriter) return notWriter(reply);
  // A cleared reply may still end, but no text comes back with that.
  const patch = proof ? { state: sent.state, stopReason: sent.stopReason } : withoutUnchangedParts(reply, sent);
  const misfit = checkPatch(reply, patch);
  if (misfit) return misfit;

  const excess = excessOf(reply, patch, state.core.limits);
  if (excess) {
    patchMessage(state, reply, { state: "failed", stopReason: "too_large" });
    return new Refusal("reply_too_large", `a reply may hold ${excess}; it has been ended, with its text kept`);
  }
  patchMessage(state, reply, patch, "people", receipt);
  return undefined;
}

export function notWriter({ queued }: StoredMessage): Refusal {
  const why = queued ? "this reply's prompt has not been handed out" : "another process of this agent has this reply";
  return new Refusal("not_writer", why);
}

/** A plain `PATCH` sends every part each time. Only those that differ are logged and published. */
export function withoutUnchangedParts(reply: StoredMessage, patch: StoredPatch): StoredPatch {
  if (!patch.parts) return patch;
  return { ...patch, parts: patch.parts.filter(([index, part]) => !isSamePart(reply.parts[index], part)) };
}

/** The limit that a patch would break, in words. */
function excessOf(reply: StoredMessage, patch: StoredPatch, limits: Limits): string | undefined {
  const kept = patch.body === undefined ? reply.bodyBytes : bytesIn(patch.body);
  if (kept + bytesIn(patch.bodyAppend ?? "") > limits.replyBytes) return `${limits.replyBytes} bytes of text`;
  if (!patch.parts) return undefined;
  if (patch.parts.some(([index]) => index >= limits.replyParts)) return `${limits.replyParts} parts`;
  return reply.partsBytes + partsGrowth(reply, patch) > limits.replyPartsBytes
    ? `${limits.replyPartsBytes} bytes of parts`
    : undefined;
}

/** Makes the calling lease a reply's writer. */
export function assignWriter(state: AgentState, reply: StoredMessage): void {
  reply.writerEpoch = state.caller.epoch;
  if (reply.away) setAway(state, reply, null);
  else patchMessage(state, reply, { queued: false });
}

/** A harness that knows a reply's id may write it without reading the prompt, which then counts as started. */
async function claim(state: AgentState, reply: StoredMessage): Promise<void> {
  const queue = await state.deliveries();
  const prompt = promptOf(queue, reply);
  if (!prompt || !isNextPrompt(queue, prompt)) return;
  queue.update(prompt, { epoch: state.caller.epoch, readAt: state.now, acked: ACKED.started, starts: 1 });
  assignWriter(state, reply);
}

/** The reply that is first in a conversation's queue. */
export async function runningReply(state: AgentState, conversationId: string): Promise<StoredMessage | undefined> {
  const replyId = (await state.deliveries()).of(conversationId).find(isPrompt)?.replyId;
  return replyId ? state.message(conversationId, replyId) : undefined;
}

/** The delivery of a prompt that waits behind another. */
export async function waitingPrompt(
  state: AgentState,
  conversationId: string,
  id: string,
): Promise<DeliveryRow | undefined> {
  const [, ...waiting] = (await state.deliveries()).of(conversationId).filter(isPrompt);
  return waiting.find(({ requestId, replyId }) => requestId === id && replyId !== null);
}

/** The prompts that a reply has taken need no reply of their own. */
export async function dropSteered(state: AgentState, reply: StoredMessage): Promise<void> {
  for (const { id } of takenSteers(reply)) {
    const replyId = (await waitingPrompt(state, reply.conversationId, id))?.replyId;
    if (replyId) await endReply(state, await findMessage(state, reply.conversationId, replyId), "completed", STEERED);
  }
}

async function dropPromptOf(state: AgentState, reply: StoredMessage): Promise<void> {
  await dropSteered(state, reply);
  const queue = await state.deliveries();
  const prompt = promptOf(queue, reply);
  if (prompt) await dropPrompt(state, prompt);
}

/** Ends a reply in place of its writer, unless it has ended. */
export async function endReply(
  state: AgentState,
  reply: StoredMessage,
  ending: FinalState,
  stopReason: string,
): Promise<void> {
  if (reply.state !== "streaming") return;
  patchMessage(state, reply, { state: ending, stopReason }, "both");
  await dropPromptOf(state, reply);
  // The end of a lease may end thousands.
  if (state.isFull) await giveWay();
}

/** Stops a reply, which is named by its own id or by its prompt's. */
export async function stopReply(state: AgentState, conversationId: string, id: string): Promise<void> {
  const known = await state.message(conversationId, id);
  // An edit from another device has come first, and has ended the reply.
  if (known && (await hasBeenSuperseded(state, known))) return;
  const named = await findMessage(state, conversationId, id);
  if (named.role === "agent") return stop(state, named);
  if (named.replyId !== null) return stop(state, await findMessage(state, conversationId, named.replyId));

  // The prompt got no reply in advance, so it has none yet, or any number.
  const queue = await state.deliveries();
  const unanswered = queue.of(conversationId).find(({ requestId, replyId }) => requestId === id && replyId === null);
  if (unanswered) {
    await withdrawPrompt(state, conversationId, id);
    await dropPrompt(state, unanswered);
  }
  for (const reply of await streamingIn(state, await state.conversation(conversationId))) {
    if (reply.replyTo === id) await stop(state, reply);
  }
}

/** Withdraws a prompt that has not started, and otherwise gives an agent that is there a moment to end the reply itself. */
async function stop(state: AgentState, reply: StoredMessage): Promise<void> {
  if (reply.state !== "streaming" || reply.stopRequested) return;
  const queue = await state.deliveries();
  const prompt = promptOf(queue, reply);
  if (prompt && !mayHaveStarted(state, prompt)) {
    const { steers = [] } = (await runningReply(state, reply.conversationId)) ?? {};
    if (steers.some((steer) => steer.id === prompt.requestId && steer.state === "claimed")) {
      throw new Refusal("already_steered", "the running reply has been given this prompt; stop that reply instead");
    }
    if (prompt.requestId) await withdrawPrompt(state, reply.conversationId, prompt.requestId);
    await endReply(state, reply, "cancelled", "user_stop");
    if (prompt.requestId) return;
  } else if (reply.away) await endReply(state, reply, "cancelled", "user_stop");
  else {
    reply.stopAt = state.now + STOP_GRACE_MS;
    patchMessage(state, reply, { stopRequested: true }, "both");
  }
  await enqueue(state, "session/cancel", reply.conversationId, { replyId: reply.id, epoch: prompt?.epoch });
}
