// A fork is a new conversation with a copy of another's messages, files and settings, on a copy of its agent's session.

import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import { type Attachment, PROMPT_TYPE, type PromptContent } from "../../protocol/message.js";
import type { Core } from "../core.js";
import { lineSchema } from "../http/json-input.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { EMPTY_COLUMNS, type StoredMessage, toRow } from "../ledger/stored-message.js";
import { requireQuota } from "../records/quota.js";
import { stageCopies } from "../storage/blobs.js";
import type { Span } from "../storage/long-text.js";
import type { ConversationRow } from "../storage/tables.js";
import { Turns } from "../turns.js";
import type { AgentAsker, Asking } from "./agent-requests.js";
import { changeConversation, conversationIdFor, createConversation } from "./conversations.js";
import { contentBytes, copyFiles } from "./copied-files.js";
import { endPage, requireWhole } from "./copied-history.js";
import { readPage, streamingIn } from "./history.js";
import { addMessage } from "./messages.js";

const TITLE_SUFFIX = " (fork)";

/** What a fork still lacks: its source's messages between two offsets. */
interface Rest {
  after: number;
  upTo: number;
}

const copyIdOf = (fileId: string, forkId: string): string => newId("file", `${forkId} ${fileId}`);

const filesIn = (forkId: string, files: Attachment[]): Attachment[] =>
  files.map((file) => ({ ...file, id: copyIdOf(file.id, forkId) }));

/** A message's content, with the ids that its files have in the fork. */
function contentIn(forkId: string, message: StoredMessage): string {
  const content: PromptContent | undefined =
    message.role === "user" && message.type === PROMPT_TYPE ? JSON.parse(message.content) : undefined;
  if (!content?.attachments) return message.content;
  return JSON.stringify({ ...content, attachments: filesIn(forkId, content.attachments) });
}

function addCopy(state: AgentState, fork: ConversationRow, message: StoredMessage): void {
  const moved = <Moved extends Span>(piece: string | Moved): string | Moved =>
    typeof piece === "string" ? piece : { ...piece, blobId: copyIdOf(piece.blobId, fork.id) };
  const steers = message.steers?.map((steer) => ({ ...steer, attachments: filesIn(fork.id, steer.attachments) }));
  const copy = { ...message, steers, body: message.body.map(moved), parts: message.parts.map(moved) };
  const { conversationId, ownerId, offset, historyGeneration, version, body, ...row } = toRow(copy);
  const own = {
    body: Buffer.from(body).toString(),
    content: contentIn(fork.id, message),
    receipts: EMPTY_COLUMNS.receipts,
  };
  addMessage(state, fork, { ...row, ...own });
}

/** The conversation, if its session and its messages say the same just now. */
async function idleSource(state: AgentState, id: string): Promise<ConversationRow & { runtimeSessionId: string }> {
  const source = await state.conversation(id);
  requireWhole(source);
  if ((await streamingIn(state, source)).length > 0) {
    throw new Refusal("conversation_busy", "a reply is still being written; fork the conversation when it has ended");
  }
  const { runtimeSessionId } = source;
  if (runtimeSessionId !== null) return { ...source, runtimeSessionId };
  throw new Refusal("not_offered", "the agent has no session for this conversation yet, so there is nothing to fork");
}

const changedMeanwhile = (): Refusal =>
  new Refusal("conversation_busy", "the conversation changed while it was being forked; try again");

async function copyPage(state: AgentState, source: ConversationRow, forkId: string): Promise<ConversationRow> {
  const fork = await state.conversation(forkId);
  if (fork.uncopied === null) return { ...fork };
  const { after, upTo }: Rest = JSON.parse(fork.uncopied);
  const { conversation, messages, next = upTo } = await readPage(state, source.id, { after }, Infinity, "agent");
  if (conversation.historyGeneration !== source.historyGeneration) throw changedMeanwhile();
  for (const message of messages) if (message.offset <= upTo) addCopy(state, fork, message);
  return endPage(state, fork, next < upTo ? ({ after: next, upTo } satisfies Rest) : undefined);
}

export class Forks {
  /** A user's forks are copied one at a time, so that the quota check of each counts the one before. */
  private readonly copies = new Turns();

  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
    private readonly asker: AgentAsker,
  ) {}

  /** With the same `key`, the same person gets the same fork again. */
  async fork(asking: Asking, source: ConversationRow, key = newId("key")): Promise<ConversationRow> {
    const { agentId, userId: ownerId } = asking;
    const request = { ownerId, key: JSON.stringify([source.id, source.historyGeneration, key]) };
    const forkId = conversationIdFor(agentId, request);
    const earlier = await this.ledgers.run("read", agentId, (state) => state.findConversation(forkId));
    if (earlier?.uncopied === null) return { ...earlier };
    if (!earlier) {
      await this.requireQuotaFor(ownerId, source.id, forkId);
      await this.begin(asking, source.id, request);
    }
    return this.copies.take(ownerId, () => this.copy(source, forkId));
  }

  private async requireQuotaFor(userId: string, sourceId: string, forkId: string): Promise<void> {
    const { store, limits } = this.core;
    await requireQuota(
      store,
      limits,
      userId,
      (await contentBytes(store, sourceId)) - (await contentBytes(store, forkId)),
    );
  }

  private async copy(source: ConversationRow, forkId: string): Promise<ConversationRow> {
    const { store } = this.core;
    let fork = await this.ledgers.run("read", source.agentId, async (state) => ({
      ...(await state.conversation(forkId)),
    }));
    if (fork.uncopied === null) return fork;
    await this.requireQuotaFor(fork.ownerId, source.id, forkId);
    const copyId = (id: string): string => copyIdOf(id, forkId);
    await stageCopies(store, source.id, forkId, copyId);
    await copyFiles(store, source, forkId, copyId);
    while (fork.uncopied !== null) {
      fork = await this.ledgers.run("alone", source.agentId, (state) => copyPage(state, source, forkId));
    }
    return fork;
  }

  private async begin(asking: Asking, id: string, request: { ownerId: string; key: string }): Promise<ConversationRow> {
    const { nameLength } = this.core.limits;
    const source = await this.ledgers.run("read", asking.agentId, (state) => idleSource(state, id));
    const answer = z.object({
      sessionId: lineSchema(nameLength).refine((copy) => copy !== source.runtimeSessionId, "must name a new session"),
    });
    const { sessionId } = await this.asker.ask(asking, "sessions/fork", { sessionId: source.runtimeSessionId }, answer);
    return this.ledgers.run("write", asking.agentId, async (state) => {
      const { latestOffset, historyGeneration, title, settings } = await state.conversation(id);
      if (latestOffset !== source.latestOffset || historyGeneration !== source.historyGeneration) {
        throw changedMeanwhile();
      }
      const created = await createConversation(state, request);
      // A repeat of this request came first.
      if (created.runtimeSessionId !== null) return created;
      const copy = {
        title: title && title.slice(0, nameLength - TITLE_SUFFIX.length).toWellFormed() + TITLE_SUFFIX,
        settings,
        runtimeSessionId: sessionId,
        uncopied: JSON.stringify({ after: 0, upTo: latestOffset } satisfies Rest),
      };
      return changeConversation(state, await state.conversation(created.id), copy, "activity");
    });
  }
}
