// An event's way from the commit that causes it to the operator's URL, as Standard Webhooks describes it.

import { createHmac } from "node:crypto";
import proxiedFetch from "../../net/node/fetch.js";
import { withDeadline } from "../../net/waiting.js";
import type { WebhookEvent } from "../../protocol/webhooks.js";
import type { Core } from "../core.js";
import { isoTime, newId } from "../ids.js";
import { RetryLater, retryAfterMs } from "../jobs/runner.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { conversationById } from "../records/conversations.js";
import { query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import type { JobRow } from "../storage/tables.js";
import type { Receiver } from "./receiver.js";

const TIMEOUT_MS = 15_000;

const insert = query((db, row: JobRow) => db.insertInto("jobs").values(row));

/** A job does not name the user, so it keeps nothing of one who has been deleted. */
function queue(state: AgentState, reply: StoredMessage, type: WebhookEvent["type"], details: object): void {
  const { conversationId, id: messageId, replyTo } = reply;
  const target = JSON.stringify({ type, messageId, replyTo: replyTo ?? undefined, ...details });
  const { now } = state;
  const id = newId("evt");
  state.write(insert({ id, kind: "webhook", conversationId, target, createdAt: now, dueAt: now, tries: 0 }));
}

export function queueEvents(state: AgentState): void {
  const { asked, ended } = state.milestones;
  for (const [{ id: approvalId }, reply] of asked) queue(state, reply, "approval.requested", { approvalId });
  for (const reply of ended) queue(state, reply, "reply.ended", { state: reply.state, stopReason: reply.stopReason });
}

/** Answers whether the event was sent, which it is not if its conversation has been deleted. */
export async function sendEvent(
  { store }: Core,
  { url, key }: Receiver,
  { id, conversationId, target, createdAt }: JobRow,
  signal: AbortSignal,
): Promise<boolean> {
  const conversation = await readOne(store, conversationById({ id: conversationId }));
  if (!conversation) return false;
  const { type, ...details } = JSON.parse(target);
  const data = { agentId: conversation.agentId, conversationId, userId: conversation.ownerId, ...details };
  const body = JSON.stringify({ type, timestamp: isoTime(createdAt), data } satisfies WebhookEvent);
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1,${signature}`,
  };
  const timeoutError = (): Error => new Error(`${url.host} did not answer a webhook in ${TIMEOUT_MS} ms`);
  await withDeadline({ ms: TIMEOUT_MS, timeoutError, signal }, async (signal) => {
    const answer = await proxiedFetch(url, { method: "POST", headers, body, redirect: "manual", signal });
    await answer.body?.cancel();
    if (!answer.ok) throw new RetryLater(`${url.host} answered a webhook with ${answer.status}`, retryAfterMs(answer));
  });
  return true;
}
