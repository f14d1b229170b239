// Creating, renaming, clearing and deleting a conversation.

import { Refusal } from "../../protocol/errors.js";
import type { Offer, SettingValues } from "../../protocol/settings.js";
import type { Workspace } from "../../protocol/workspaces.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import { EMPTY_COLUMNS, fromRow, toRow } from "../ledger/stored-message.js";
import { agentRevoked } from "../records/agents.js";
import { erasureOf } from "../records/erasures.js";
import { query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import type { ConversationRow } from "../storage/tables.js";
import { charge } from "./charges.js";
import { hideContent } from "./hiding.js";
import { streamingIn } from "./history.js";
import { storeOwnOffer } from "./offers.js";
import { enqueue, enqueueForAll, isPrompt, requireRoom, takes } from "./queue.js";
import { sessionOperationId } from "./session-operations.js";
import { conversationView } from "./views.js";
import { workspaceColumn, workspaceUse } from "./workspaces.js";

const NO_NEWS = { attention: "idle", lastLine: null, waitingReplyId: null, unseen: 0 } as const;

/** Stores a change to a conversation's own fields, and tells its viewers. */
export function changeConversation(
  state: AgentState,
  conversation: ConversationRow,
  changes: Partial<ConversationRow>,
  kind: "conversation" | "activity" = "conversation",
): ConversationRow {
  if (changes.title !== undefined && changes.title !== conversation.title)
    state.milestones.retitled.add(conversation.id);
  Object.assign(conversation, changes).metadataVersion++;
  state.saveConversation(conversation);
  emit(state, conversation, kind, {
    type: "conversation.updated",
    data: { conversation: conversationView(conversation) },
  });
  return { ...conversation };
}

function emit(
  state: AgentState,
  { id, ownerId }: ConversationRow,
  kind: "conversation" | "activity",
  event: object,
): void {
  state.emit({ kind, to: "people", conversationId: id, ownerId, version: state.version, json: JSON.stringify(event) });
}

export const conversationIdFor = (agentId: string, { ownerId, key }: { ownerId: string; key?: string }): string =>
  newId("conv", key && JSON.stringify([agentId, ownerId, key]));

export interface NewConversation {
  ownerId: string;
  title?: string;
  key?: string;
  settings?: SettingValues;
  workspace?: Workspace;
  /** What it offers in place of its agent's lists. With this, the rule must run alone. */
  offer?: Partial<Offer>;
}

/** With the same `key`, the same person gets the same conversation again. */
export async function createConversation(
  state: AgentState,
  { ownerId, title, key, settings, workspace, offer }: NewConversation,
): Promise<ConversationRow> {
  const id = conversationIdFor(state.agent.id, { ownerId, key });
  const earlier = key && (await state.findConversation(id));
  if (earlier) return { ...earlier };
  if (key && (await readOne(state.session, erasureOf({ conversationId: id })))) {
    throw new Refusal("busy", "the conversation with this Idempotency-Key is still being deleted; try again shortly");
  }
  if (state.agent.revokedAt !== null) throw agentRevoked(state.agent);
  if (takes(state.agent, "session/new")) await requireRoom(state, ownerId);
  await charge(state, ownerId, JSON.stringify(settings ?? {}).length);
  const conversation: ConversationRow = {
    id,
    agentId: state.agent.id,
    ownerId,
    title: null,
    ...NO_NEWS,
    archived: 0,
    titleChosen: title ? 1 : 0,
    runtimeSessionId: null,
    runtimeSessionKey: null,
    keepsSession: 0,
    uncopied: null,
    settings: settings ? JSON.stringify(settings) : null,
    workspace: workspaceColumn(workspace),
    baseCommit: null,
    usage: null,
    offerVersion: offer ? 1 : 0,
    metadataVersion: 0,
    historyGeneration: 1,
    edits: null,
    boundaryOffset: 0,
    latestOffset: 0,
    createdAt: state.now,
    lastActivityAt: state.now,
  };
  if (offer) state.write(storeOwnOffer(id, offer));
  await enqueue(state, "session/new", conversation.id, { id: sessionOperationId(conversation.id), ownerId });
  return changeConversation(state, conversation, { title: title ?? null }, "activity");
}

export async function renameConversation(state: AgentState, id: string, title: string): Promise<ConversationRow> {
  return changeConversation(state, await state.conversation(id), { title, titleChosen: 1 });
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
export async function recordSession(state: AgentState, sync: Session): Promise<ConversationRow> {
  const conversation = await state.conversation(sync.conversationId);
  if ((sync.historyGeneration ?? Infinity) < conversation.historyGeneration) return { ...conversation };
  const { runtimeSessionId, runtimeSessionKey = conversation.runtimeSessionKey } = sync;
  // A person's title stands.
  const title = conversation.titleChosen ? conversation.title : sync.title || conversation.title;
  const keepsSession = runtimeSessionId === conversation.runtimeSessionId ? conversation.keepsSession : 0;
  const changes = { runtimeSessionId, runtimeSessionKey, keepsSession, title };
  const isSame = Object.entries(changes).every(([name, value]) => conversation[name as keyof typeof changes] === value);
  return isSame ? { ...conversation } : changeConversation(state, conversation, changes);
}

const deleteOffer = query((db, p: { id: string }) => db.deleteFrom("offers").where("id", "=", p.id));

/** Hides a conversation's text. Run it through the eraser. */
export async function clearConversation(state: AgentState, id: string): Promise<ConversationRow> {
  const conversation = await state.conversation(id);
  const clearId = newId("clear");
  const written = (await streamingIn(state, conversation)).filter((reply) => state.leases.get(reply.writerEpoch));
  const historyGeneration = hideContent(state, conversation, { id: clearId, deletes: false });
  state.milestones.emptied.add(id);
  // A host has no lists of its own to go back to.
  if (conversation.workspace === null) state.write(deleteOffer({ id }));
  for (const reply of written) state.messages.save(fromRow({ ...toRow(reply), ...EMPTY_COLUMNS, clearId }));

  await resetQueue(state, conversation, { historyGeneration });
  return changeConversation(state, conversation, {
    historyGeneration,
    edits: null,
    boundaryOffset: conversation.latestOffset,
    title: conversation.titleChosen ? conversation.title : null,
    runtimeSessionId: null,
    runtimeSessionKey: null,
    keepsSession: 0,
    uncopied: null,
    usage: null,
    ...NO_NEWS,
    offerVersion: conversation.offerVersion && conversation.offerVersion + 1,
  });
}

/** Hides a conversation, with its messages, files, canvas and share links. Run it through the eraser. */
export async function deleteConversation(state: AgentState, id: string): Promise<void> {
  const conversation = await state.conversation(id);
  const historyGeneration = hideContent(state, conversation, { id: newId("clear"), deletes: true });
  state.milestones.emptied.add(id);
  await resetQueue(state, conversation, { historyGeneration, deleted: true });
  const data = { conversationId: id, agentId: conversation.agentId };
  emit(state, conversation, "conversation", { type: "conversation.deleted", data });
}

async function resetQueue(
  state: AgentState,
  conversation: ConversationRow,
  params: { historyGeneration: number; deleted?: true },
): Promise<void> {
  const { id, runtimeSessionId, keepsSession, archived } = conversation;
  const queue = await state.deliveries();
  let session = { runtimeSessionId: runtimeSessionId ?? undefined, keepSession: keepsSession === 1 || undefined };
  for (const delivery of queue.of(id)) {
    if (delivery.method === "session/settings" && !params.deleted) continue;
    if (delivery.method === "session/cancel" || (delivery.method === "session/new" && !params.deleted)) continue;
    queue.remove(delivery);
    if (delivery.method === "session/clear" && !session.runtimeSessionId) session = JSON.parse(delivery.params);
    // The agent is waiting for a reply that it asked for, and must hear that this will not start.
    const isAwaited = isPrompt(delivery) && !delivery.requestId && !delivery.acked;
    if (isAwaited)
      await enqueue(state, "session/cancel", id, { replyId: delivery.replyId as string, epoch: delivery.epoch });
  }
  const use = await workspaceUse(state, conversation, params.deleted ?? archived === 1);
  await enqueueForAll(state, "session/clear", id, { ...session, ...params, vacant: undefined, ...use });
}
