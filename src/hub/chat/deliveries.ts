// The agent's side of its queue: read, renew and ack.

import type { PromptContent } from "../../protocol/message.js";
import { type Delivery, type DeliveryParams, type PromptPart, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import { appDataLength, promptText, type StoredMessage } from "../ledger/stored-message.js";
import { historyVersionOf } from "../records/edits.js";
import { can } from "../records/leases.js";
import { TextReader } from "../storage/long-text.js";
import type { DeliveryRow } from "../storage/tables.js";
import { isOverdue } from "./agent-requests.js";
import { failIfPastQuota } from "./late-quota.js";
import { addQueuedReply, findMessage, patchMessage } from "./messages.js";
import { ACKED, awaitsResume, claimsOf, isPrompt } from "./queue.js";
import { assignWriter } from "./replies.js";
import { Routing } from "./routing.js";
import { sessionOperationId } from "./session-operations.js";
import { currentValues } from "./settings.js";
import { appDataOf, runtimeRowJson } from "./views.js";
import { workspaceIn } from "./workspaces.js";

/** The longest text that goes in a delivery to an agent that can fetch it. */
const INLINE_TEXT_BYTES = 16 * 1024;

export interface Taken {
  deliveries: Delivery[];
  /** How long until a delivery is due that is unacked, or that is kept for another lease. */
  dueInMs: number;
}

/** Hands out what is ready. Reading a new prompt makes this lease its reply's writer. */
export async function takeDeliveries(state: AgentState, maxCount: number, methods?: string[]): Promise<Taken> {
  const { caller, now } = state;
  const queue = await state.deliveries();
  const routing = new Routing(state, queue);
  const taken: Taken = { deliveries: [], dueInMs: Infinity };
  let bytes = 0;
  for (const row of queue.all()) {
    if (taken.deliveries.length >= maxCount || bytes > state.core.limits.pageBytes) break;
    if ((methods && !methods.includes(row.method)) || !routing.suits(row)) continue;
    if (isOverdue(row, now)) {
      queue.remove(row);
      continue;
    }
    if (isPrompt(row) && row.epoch === null) await routing.offer(row);
    const { readAt } = row;
    const dueInMs = routing.dueAt(row) - now;
    if (dueInMs > 0) {
      taken.dueInMs = Math.min(taken.dueInMs, dueInMs);
      continue;
    }
    if (await failIfPastQuota(state, row)) continue;
    const prompt = row.requestId === null ? undefined : await findMessage(state, row.conversationId, row.requestId);
    const params = isPrompt(row) ? await startPrompt(state, row, prompt) : controlParams(row);
    const request = { jsonrpc: "2.0", id: row.id, method: row.method, params } as Delivery["message"]["request"];
    const message = { operationId: row.id, method: row.method, request };
    taken.deliveries.push({ deliveryId: row.id, redelivered: readAt !== null, idleMs: now - (readAt ?? now), message });
    queue.update(row, { epoch: caller.epoch, readAt: now });
    if (prompt) bytes += prompt.bodyBytes + appDataLength(prompt);
  }
  return taken;
}

function controlParams({ conversationId, replyId, params }: DeliveryRow): object {
  const { hasSecrets, ...forAgent } = JSON.parse(params);
  return { conversationId, replyMessageId: replyId ?? undefined, ...forAgent };
}

function textPart(state: AgentState, prompt: StoredMessage): PromptPart {
  const isInline = prompt.bodyBytes <= INLINE_TEXT_BYTES || !can(state.caller, "fetchesText");
  if (isInline) return { type: "text", text: promptText(prompt) };
  return { type: "text", text: "", url: RUNTIME_PATHS.promptText(prompt.conversationId, prompt.id) };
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
  if (!awaitsResume(row) && reply.writerEpoch !== state.caller.epoch) assignWriter(state, reply);

  const { attachments = [] } = JSON.parse(prompt?.content ?? "{}") as PromptContent;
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
    parts: prompt ? [textPart(state, prompt), ...files] : [],
    userId: prompt?.senderId,
    claims: claimsOf(row),
    ...appDataOf(prompt),
    historyVersion: historyVersionOf(conversation) || undefined,
    offset: (prompt ?? reply).offset,
    historyGeneration: conversation.historyGeneration,
    sessionOperationId: sessionOperationId(conversationId, conversation.historyGeneration),
    runtimeSessionId: conversation.runtimeSessionId ?? undefined,
    settings: await currentValues(state, conversation),
    resumes: row.starts || undefined,
    workspace: workspaceIn(conversation),
  };
}

const isReadByCaller = (state: AgentState, row: DeliveryRow): boolean =>
  row.epoch === state.caller.epoch && row.readAt !== null;

/** The deliveries among `ids` that this lease has read and not yet acked. */
async function pendingAmong(state: AgentState, ids: string[]): Promise<DeliveryRow[]> {
  const queue = await state.deliveries();
  const named = [...new Set(ids)].flatMap((id) => queue.get(id) ?? []);
  return named.filter((row) => isReadByCaller(state, row) && !row.acked);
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

interface Acked {
  /** The rows of the replies that the agent will now start, which spares it a round trip to read them. */
  replies?: Record<string, string>;
  /** The prompts that it must not start, since they have gone back into the queue or to another lease. */
  withheld?: string[];
  /** The prompts that it must resume. Another lease may have started one since this lease first read it. */
  resumed?: string[];
}

const idsIfAny = (rows: DeliveryRow[]): string[] | undefined =>
  rows.length > 0 ? rows.map(({ id }) => id) : undefined;

export async function ackDeliveries(state: AgentState, ids: string[]): Promise<Acked> {
  const queue = await state.deliveries();
  const acksFirst = can(state.caller, "ackBeforeStart");
  const replies: Record<string, string> = {};
  for (const row of await pendingAmong(state, ids)) {
    if (!isPrompt(row)) {
      queue.remove(row);
      // The conversation's next prompt may have waited for it.
      if (row.method === "session/clear") state.wake();
      continue;
    }
    const reply = await findMessage(state, row.conversationId, row.replyId as string);
    if (awaitsResume(row)) {
      assignWriter(state, reply);
      // Its new handler may take no prompts.
      if (reply.steerable) patchMessage(state, reply, { steerable: false });
    }
    const isWritten = reply.bodyBytes + reply.partsBytes + reply.approvals.length > 0;
    const acked = isWritten && !acksFirst ? ACKED.finished : ACKED.started;
    queue.update(row, { acked, readAt: state.now, starts: row.starts + 1 });
    // One that has been written to may be large.
    if (acksFirst && !isWritten) replies[row.id] = await new TextReader(state.session).string(runtimeRowJson(reply));
  }
  if (!acksFirst) return {};
  const rows = ids.flatMap((id) => queue.get(id) ?? []);
  const withheld = rows.filter((row) => !isReadByCaller(state, row));
  const resumed = rows.filter((row) => isReadByCaller(state, row) && row.starts > 1);
  return { replies, withheld: idsIfAny(withheld), resumed: idsIfAny(resumed) };
}
