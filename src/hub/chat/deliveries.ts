// The agent's side of its queue: read, renew and ack.

import type { PromptContent } from "../../protocol/message.js";
import { type Delivery, type DeliveryParams, type PromptPart, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import type { DeliveryRow } from "../storage/tables.js";
import { addQueuedReply, findMessage } from "./messages.js";
import { ACKED, acksBeforeStart, isNextPrompt, isPrompt, RENEW_WAIT_MS, takes } from "./queue.js";
import { assignWriter } from "./replies.js";
import { sessionOperationId } from "./session-operations.js";
import { runtimeRowJson } from "./views.js";

/** How long a delivery is left alone after a read by a harness that acks at once. */
const ACK_WAIT_MS = 2000;

export interface Taken {
  deliveries: Delivery[];
  /** How long until an unacked delivery is due again. */
  dueInMs: number;
}

/** Hands out what is ready. Reading a prompt makes this lease its reply's writer. */
export async function takeDeliveries(state: AgentState, maxCount: number, methods?: string[]): Promise<Taken> {
  const { agent, now } = state;
  const queue = await state.deliveries();
  const acksFirst = acksBeforeStart(agent);
  const takesPrompts = takes(agent, "session/prompt");
  const taken: Taken = { deliveries: [], dueInMs: Infinity };
  let bytes = 0;
  for (const row of queue.all()) {
    if (taken.deliveries.length >= maxCount || bytes > state.core.limits.pageBytes) break;
    if (row.acked || (methods && !methods.includes(row.method))) continue;
    const { readAt } = row;
    if (isPrompt(row) && !(takesPrompts && (readAt === null ? isNextPrompt(queue, row) : acksFirst))) continue;
    const dueInMs = readAt === null ? 0 : readAt + (acksFirst ? ACK_WAIT_MS : RENEW_WAIT_MS) - now;
    if (dueInMs > 0) {
      taken.dueInMs = Math.min(taken.dueInMs, dueInMs);
      continue;
    }
    const prompt = row.requestId === null ? undefined : await findMessage(state, row.conversationId, row.requestId);
    const params = isPrompt(row) ? await startPrompt(state, row, prompt) : controlParams(row);
    const request = { jsonrpc: "2.0", id: row.id, method: row.method, params } as Delivery["message"]["request"];
    const message = { operationId: row.id, method: row.method, request };
    taken.deliveries.push({ deliveryId: row.id, redelivered: readAt !== null, idleMs: now - (readAt ?? now), message });
    queue.update(row, { readAt: now });
    bytes += prompt?.bodyBytes ?? 0;
  }
  return taken;
}

function controlParams({ conversationId, replyId, params }: DeliveryRow): object {
  return { conversationId, replyMessageId: replyId ?? undefined, ...JSON.parse(params) };
}

async function startPrompt(
  state: AgentState,
  row: DeliveryRow,
  prompt: StoredMessage | undefined,
): Promise<DeliveryParams["session/prompt"]> {
  const { conversationId } = row;
  const conversation = await state.conversation(conversationId);
  const replyId = row.replyId ?? newId("msg");
  // The prompt came while the agent was registered without `session/prompt`.
  if (row.replyId === null) {
    addQueuedReply(state, conversation, replyId, row.requestId);
    (await state.deliveries()).update(row, { replyId });
  }
  const reply = await findMessage(state, conversationId, replyId);
  if (reply.queued) assignWriter(state, reply);

  const { message: text, attachments = [] } = JSON.parse(prompt?.content ?? "{}") as PromptContent;
  const files = attachments.map(({ id, name, mimeType, size }): PromptPart => {
    return { type: "file", url: RUNTIME_PATHS.attachment(conversationId, id), mime_type: mimeType, name, size };
  });
  return {
    conversationId,
    replyMessageId: replyId,
    taskRequestMessageId: prompt?.id,
    taskId: row.id,
    runtimeRunId: replyId,
    platformAgentId: state.agent.id,
    parts: prompt ? [{ type: "text", text }, ...files] : [],
    userId: prompt?.senderId,
    offset: (prompt ?? reply).offset,
    historyGeneration: conversation.historyGeneration,
    sessionOperationId: sessionOperationId(conversationId, conversation.historyGeneration),
    runtimeSessionId: conversation.runtimeSessionId ?? undefined,
  };
}

/** The deliveries among `ids` that this lease has read and not yet acked. */
async function pendingAmong(state: AgentState, ids: string[]): Promise<DeliveryRow[]> {
  const queue = await state.deliveries();
  return [...new Set(ids)].flatMap((id) => queue.get(id) ?? []).filter((row) => row.readAt !== null && !row.acked);
}

export async function renewDeliveries(
  state: AgentState,
  ids: string[],
): Promise<{ renewed: string[]; notPending: string[] }> {
  const queue = await state.deliveries();
  const renewed = new Set<string>();
  for (const row of await pendingAmong(state, ids)) {
    queue.update(row, { readAt: state.now });
    renewed.add(row.id);
  }
  return { renewed: [...renewed], notPending: ids.filter((id) => !renewed.has(id)) };
}

/** Answers the rows of the replies that the agent will now start, which spares it a round trip to read them. */
export async function ackDeliveries(state: AgentState, ids: string[]): Promise<Record<string, string> | undefined> {
  const queue = await state.deliveries();
  const starts = acksBeforeStart(state.agent);
  const replies: Record<string, string> = {};
  for (const row of await pendingAmong(state, ids)) {
    if (!isPrompt(row)) {
      queue.remove(row);
      continue;
    }
    const reply = await findMessage(state, row.conversationId, row.replyId as string);
    const isWritten = reply.bodyBytes + reply.partsBytes > 0;
    queue.update(row, { acked: isWritten && !starts ? ACKED.finished : ACKED.started, readAt: state.now });
    // One that has been written to may be large.
    if (starts && !isWritten) replies[row.id] = runtimeRowJson(reply);
  }
  return starts ? replies : undefined;
}
