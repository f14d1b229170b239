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
import { historyVersionOf } from "../records/edits.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { requireQuota } from "../records/quota.js";
import { stageCopies } from "../storage/blobs.js";
import type { Span } from "../storage/long-text.js";
import { query } from "../storage/query.js";
import type { ConversationRow } from "../storage/tables.js";
import { Turns } from "../turns.js";
import type { AgentAsker, Asking } from "./agent-requests.js";
import { changeConversation, conversationIdFor, createConversation, deleteConversation } from "./conversations.js";
import { contentBytes, copyFiles } from "./copied-files.js";
import { endPage, requireWhole } from "./copied-history.js";
import type { Eraser } from "./eraser.js";
import { readPage, streamingIn } from "./history.js";
import { addMessage } from "./messages.js";
import { ownOffer } from "./offers.js";
import { CONVERSATION_DELETED } from "./topics.js";
import { workspaceIn } from "./workspaces.js";

const TITLE_SUFFIX = " (fork)";

/** How often a node looks for forks whose copy has failed, or whose node has died. */
const RESUME_MS = 30_000;

/** The source has been deleted or cleared, or the copy no longer fits. */
const LASTING_REFUSALS = ["not_found", "conversation_busy", "quota_exceeded"];

const unfinished = query((db, _: object) =>
  db
    .selectFrom("conversations")
    .select(["id", "agentId", "ownerId"])
    .where("uncopied", "is not", null)
    .where("keepsSession", "=", 0)
    .where(IS_NOT_DELETED),
);

type Fork = Pick<ConversationRow, "id" | "agentId" | "ownerId">;

/** What a fork still lacks: its source's messages between two offsets. */
interface Rest {
  sourceId: string;
  historyGeneration: number;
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
    supersedes: null,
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
  throw new Refusal("not_offered", "a fork copies the agent's own session, and it has none for this conversation");
}

const changedMeanwhile = (): Refusal =>
  new Refusal("conversation_busy", "the conversation changed while it was being forked; try again");

async function copyPage(state: AgentState, forkId: string): Promise<ConversationRow> {
  const fork = await state.conversation(forkId);
  if (fork.uncopied === null) return { ...fork };
  const rest: Rest = JSON.parse(fork.uncopied);
  const { sourceId, after, upTo } = rest;
  const { conversation, messages, next = upTo } = await readPage(state, sourceId, { after }, Infinity, "agent");
  if (conversation.historyGeneration !== rest.historyGeneration || historyVersionOf(conversation) > upTo)
    throw changedMeanwhile();
  for (const message of messages) if (message.offset <= upTo) addCopy(state, fork, message);
  return endPage(state, fork, next < upTo ? { ...rest, after: next } : undefined);
}

export class Forks {
  /** A user's forks are copied one at a time, so that the quota check of each counts the one before. */
  private readonly copies = new Turns();
  private timer?: NodeJS.Timeout;
  private isClosed = false;

  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
    private readonly asker: AgentAsker,
    private readonly eraser: Eraser,
  ) {
    void this.resume();
  }

  /** What is left is copied after the next start, or by another node. */
  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
  }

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
    return this.finish({ id: forkId, agentId, ownerId });
  }

  private async resume(): Promise<void> {
    const warn = (err: unknown): unknown => this.isClosed || this.core.log.warn({ err }, "a fork could not be copied");
    try {
      for (const fork of await this.core.store.read(unfinished({}))) await this.finish(fork).catch(warn);
    } catch (error) {
      warn(error);
    }
    if (!this.isClosed) this.timer = setTimeout(() => this.resume(), RESUME_MS);
  }

  private async finish(fork: Fork): Promise<ConversationRow> {
    try {
      return await this.copies.take(fork.ownerId, () => this.copy(fork));
    } catch (error) {
      if (error instanceof Refusal && LASTING_REFUSALS.includes(error.code)) await this.discard(fork);
      throw error;
    }
  }

  /** Half a fork would refuse prompts for ever. One that has been cleared meanwhile may be in use. */
  private async discard({ id, agentId }: Fork): Promise<void> {
    const isDeleted = await this.eraser.begin(agentId, async (state) => {
      if (!(await state.findConversation(id))?.uncopied) return false;
      await deleteConversation(state, id);
      return true;
    });
    if (!isDeleted) return;
    this.core.bus.publish(CONVERSATION_DELETED, { agentId, conversationId: id });
    await this.eraser.erase(id);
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

  private async copy({ id: forkId, agentId }: Fork): Promise<ConversationRow> {
    const { store } = this.core;
    let fork = await this.ledgers.run("read", agentId, async (state) => ({ ...(await state.conversation(forkId)) }));
    if (fork.uncopied === null) return fork;
    const { sourceId }: Rest = JSON.parse(fork.uncopied);
    await this.requireQuotaFor(fork.ownerId, sourceId, forkId);
    const copyId = (id: string): string => copyIdOf(id, forkId);
    await stageCopies(store, sourceId, forkId, copyId);
    await copyFiles(store, sourceId, forkId, copyId);
    while (fork.uncopied !== null) fork = await this.ledgers.run("alone", agentId, (state) => copyPage(state, forkId));
    return fork;
  }

  private async begin(asking: Asking, id: string, request: { ownerId: string; key: string }): Promise<ConversationRow> {
    const { nameLength } = this.core.limits;
    const source = await this.ledgers.run("read", asking.agentId, (state) => idleSource(state, id));
    const answer = z.object({
      sessionId: lineSchema(nameLength).refine((copy) => copy !== source.runtimeSessionId, "must name a new session"),
    });
    const workspace = workspaceIn(source);
    const input = { sessionId: source.runtimeSessionId };
    const { sessionId } = await this.asker.ask({ ...asking, workspace }, "sessions/fork", input, answer);
    return this.ledgers.run("alone", asking.agentId, async (state) => {
      const { latestOffset, historyGeneration, title, settings } = await state.conversation(id);
      if (latestOffset !== source.latestOffset || historyGeneration !== source.historyGeneration) {
        throw changedMeanwhile();
      }
      const offer = workspace && (await ownOffer(state, source));
      const created = await createConversation(state, { ...request, workspace, offer });
      // A repeat of this request came first.
      if (created.runtimeSessionId !== null) return created;
      const copy = {
        title: title && title.slice(0, nameLength - TITLE_SUFFIX.length).toWellFormed() + TITLE_SUFFIX,
        settings,
        baseCommit: source.baseCommit,
        runtimeSessionId: sessionId,
        uncopied: JSON.stringify({ sourceId: id, historyGeneration, after: 0, upTo: latestOffset } satisfies Rest),
      };
      return changeConversation(state, await state.conversation(created.id), copy, "activity");
    });
  }
}
