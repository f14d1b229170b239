// Creating, renaming, clearing and deleting a conversation.

import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import { EMPTY_COLUMNS, fromRow, toRow } from "../ledger/stored-message.js";
import { agentRevoked } from "../records/agents.js";
import { query } from "../storage/query.js";
import type { ConversationRow } from "../storage/tables.js";
import { streamingIn } from "./history.js";
import { enqueue, isPrompt, requireRoom, takes } from "./queue.js";
import { sessionOperationId } from "./session-operations.js";
import { conversationView } from "./views.js";

/** Stores a change to a conversation's own fields, and tells its viewers. */
export function changeConversation(
  agentState: AgentState,
  conversation: ConversationRow,
  changes: Partial<ConversationRow>,
  kind: "conversation" | "activity" = "conversation",
): ConversationRow {
  Object.assign(conversation, changes).metadataVersion++;
  agentState.saveConversation(conversation);
  emit(agentState, conversation, kind, {
    type: "conversation.updated",
    data: { conversation: conversationView(conversation) },
  });
  return { ...conversation };
}

function emit(
  agentState: AgentState,
  { id, ownerId }: ConversationRow,
  kind: "conversation" | "activity",
  event: object,
): void {
  agentState.emit({
    kind,
    to: "people",
    conversationId: id,
    ownerId,
    version: agentState.version,
    json: JSON.stringify(event),
  });
}

/** With the same `key`, the same person gets the same conversation again. */
export async function createConversation(
  agentState: AgentState,
  { ownerId, title, key }: { ownerId: string; title?: string; key?: string },
): Promise<ConversationRow> {
  const id = newId("conv", key && JSON.stringify([agentState.agent.id, ownerId, key]));
  const earlier = key && (await agentState.findConversation(id));
  if (earlier) return { ...earlier };
  if (agentState.agent.revokedAt !== null) throw agentRevoked(agentState.agent);
  if (takes(agentState.agent, "session/new")) await requireRoom(agentState);
  const conversation: ConversationRow = {
    id,
    agentId: agentState.agent.id,
    ownerId,
    title: title ?? null,
    titleChosen: title ? 1 : 0,
    runtimeSessionId: null,
    runtimeSessionKey: null,
    metadataVersion: 0,
    historyGeneration: 1,
    boundaryOffset: 0,
    latestOffset: 0,
    createdAt: agentState.now,
    lastActivityAt: agentState.now,
  };
  await enqueue(agentState, "session/new", conversation.id, { id: sessionOperationId(conversation.id) });
  return changeConversation(agentState, conversation, {}, "activity");
}

export async function renameConversation(agentState: AgentState, id: string, title: string): Promise<ConversationRow> {
  return changeConversation(agentState, await agentState.conversation(id), { title, titleChosen: 1 });
}

interface Session {
  conversationId: string;
  /** That of the prompt which began the session. After a later clear, the session is not recorded. */
  historyGeneration?: number;
  runtimeSessionId: string;
  runtimeSessionKey?: string;
  title?: string;
}

/** Records the agent's own session for a conversation. */
export async function recordSession(agentState: AgentState, sync: Session): Promise<ConversationRow> {
  const conversation = await agentState.conversation(sync.conversationId);
  if ((sync.historyGeneration ?? Infinity) < conversation.historyGeneration) return { ...conversation };
  const { runtimeSessionId, runtimeSessionKey = conversation.runtimeSessionKey } = sync;
  // A person's title stands.
  const title = conversation.titleChosen ? conversation.title : sync.title || conversation.title;
  const changes = { runtimeSessionId, runtimeSessionKey, title };
  const isSame = Object.entries(changes).every(([name, value]) => conversation[name as keyof typeof changes] === value);
  return isSame ? { ...conversation } : changeConversation(agentState, conversation, changes);
}

const deleteAgentMessages = query((db, p: { id: string }) =>
  db.deleteFrom("messages").where("conversationId", "=", p.id).where("role", "=", "agent").where("clearId", "is", null),
);

// A prompt's empty row stays, so that its Idempotency-Key cannot start it a second time.
const emptyPrompts = query((db, p: { id: string; clearId: string }) =>
  db
    .updateTable("messages")
    .set({ ...EMPTY_COLUMNS, clearId: p.clearId })
    .where("conversationId", "=", p.id)
    .where("clearId", "is", null),
);

const deleteAttachments = query((db, p: { id: string }) =>
  db.deleteFrom("attachments").where("conversationId", "=", p.id),
);

const deleteRow = query((db, p: { id: string }) => db.deleteFrom("conversations").where("id", "=", p.id));

/** Removes a conversation's text. Run it alone. */
export async function clearConversation(agentState: AgentState, id: string): Promise<ConversationRow> {
  const conversation = await agentState.conversation(id);
  const clearId = newId("clear");
  const written = (await streamingIn(agentState, conversation)).filter((reply) => !reply.queued);
  agentState.messages.purge(id);
  agentState.write(deleteAgentMessages({ id }), emptyPrompts({ id, clearId }), deleteAttachments({ id }));
  for (const reply of written) agentState.messages.save(fromRow({ ...toRow(reply), ...EMPTY_COLUMNS, clearId }));

  const historyGeneration = conversation.historyGeneration + 1;
  await resetQueue(agentState, id, { historyGeneration });
  return changeConversation(agentState, conversation, {
    historyGeneration,
    boundaryOffset: conversation.latestOffset,
    title: conversation.titleChosen ? conversation.title : null,
    runtimeSessionId: null,
    runtimeSessionKey: null,
  });
}

/** Deletes a conversation; foreign keys take its messages, files, canvas and share links. Run it alone. */
export async function deleteConversation(agentState: AgentState, id: string): Promise<void> {
  const conversation = await agentState.conversation(id);
  agentState.messages.purge(id);
  agentState.write(deleteRow({ id }));
  await resetQueue(agentState, id, { historyGeneration: conversation.historyGeneration + 1, deleted: true });
  const data = { conversationId: id, agentId: conversation.agentId };
  emit(agentState, conversation, "conversation", { type: "conversation.deleted", data });
}

async function resetQueue(
  agentState: AgentState,
  id: string,
  params: { historyGeneration: number; deleted?: true },
): Promise<void> {
  const queue = await agentState.deliveries();
  for (const delivery of queue.of(id)) {
    if (delivery.method === "session/cancel" || (delivery.method === "session/new" && !params.deleted)) continue;
    queue.remove(delivery);
    // The agent is waiting for a reply that it asked for, and must hear that this will not start.
    const isAwaited = isPrompt(delivery) && !delivery.requestId && !delivery.acked;
    if (isAwaited) await enqueue(agentState, "session/cancel", id, { replyId: delivery.replyId as string });
  }
  await enqueue(agentState, "session/clear", id, { params });
}
