// One agent's messages in memory, and the log that makes their patches durable.
//
// A commit appends one log row, however many replies it touches. A message's own row is written when it is created,
// when it ends, and when the log is folded. A message with patches in the log is "ahead" of its row, and stays in
// memory. Another node catches up by replaying the rows that it has not seen.

import type { Patch } from "../../protocol/patch.js";
import { type Query, query } from "../storage/query.js";
import { readOne, type Session } from "../storage/store.js";
import type { AgentRow, MessageRow, PatchLogRow } from "../storage/tables.js";
import { advance, fromRow, type Receipt, type StoredMessage, sizeOf, toRow } from "./stored-message.js";

/** The log is folded when it outgrows this and also the rows that a fold would write, so total work stays linear. */
const FOLD_BYTES = 4 * 1024 * 1024;

/** Writing a row costs about as much as writing this many bytes of it. */
const ROW_COST_BYTES = 4096;

// A fold in one commit would stall every reply. So a commit writes a row for every few of its patches, and at least
// one, and the log goes bit by bit.
const PATCHES_PER_ROW = 8;
const COMMITS_PER_TRIM = 16;

/** An entry without a patch says that the message's row was written, and so holds every earlier entry. */
type Entry = [conversationId: string, id: string, patch?: Patch<string>, receipt?: Receipt];

const messageById = query((db, p: { conversationId: string; id: string }) =>
  db.selectFrom("messages").selectAll().where("conversationId", "=", p.conversationId).where("id", "=", p.id),
);

const upsertMessage = query((db, row: MessageRow) => {
  const { conversationId, id, offset, agentId, ownerId, type, role, senderId, replyTo, createdAt, ...changing } = row;
  const names = Object.keys(changing) as (keyof typeof changing)[];
  return db
    .insertInto("messages")
    .values(row)
    .onConflict((conflict) =>
      conflict
        .columns(["conversationId", "id"])
        .doUpdateSet((eb) => Object.fromEntries(names.map((name) => [name, eb.ref(`excluded.${name}`)]))),
    );
});

const appendLog = query((db, row: PatchLogRow) => db.insertInto("patchLog").values(row));
const dropLog = query((db, p: { agentId: string }) => db.deleteFrom("patchLog").where("agentId", "=", p.agentId));
const trimLog = query((db, p: { agentId: string; foldedVersion: number }) => {
  const folded = db
    .selectFrom("patchLog")
    .select("version")
    .where("agentId", "=", p.agentId)
    .where("version", "<=", p.foldedVersion);
  const oldest = folded.orderBy("version").limit(2 * COMMITS_PER_TRIM);
  return db.deleteFrom("patchLog").where("agentId", "=", p.agentId).where("version", "in", oldest);
});
const logAfter = query((db, p: { agentId: string; version: number }) =>
  db
    .selectFrom("patchLog")
    .selectAll()
    .where("agentId", "=", p.agentId)
    .where("version", ">", p.version)
    .orderBy("version"),
);

/** Ids hold no control character, so the line feed keeps them apart. */
const keyOf = (conversationId: string, id: string): string => `${conversationId}\n${id}`;

export class PatchLog {
  private readonly held = new Map<string, StoredMessage>();
  private readonly ahead = new Set<StoredMessage>();
  private logBytes = 0;
  private nextFoldCheck = FOLD_BYTES;
  /** The fold under way: once the rows that are left have been written, the log up to that version is not needed. */
  private fold?: { upTo: number; left: Set<StoredMessage> };

  // The commit that is being gathered.
  private entries: Entry[] = [];
  private readonly saved = new Set<StoredMessage>();
  private readonly visitors = new Set<StoredMessage>();
  private isPurged = false;

  constructor(private readonly agentId: string) {}

  get hasChanges(): boolean {
    return this.entries.length > 0 || this.saved.size > 0 || this.isPurged;
  }

  /** The message, if it is in memory. If it is not, its row is current. */
  peek(conversationId: string, id: string): StoredMessage | undefined {
    return this.held.get(keyOf(conversationId, id));
  }

  async load(session: Session, conversationId: string, id: string): Promise<StoredMessage | undefined> {
    const held = this.peek(conversationId, id);
    if (held) return held;
    const row = await readOne(session, messageById({ conversationId, id }));
    return row?.agentId === this.agentId ? this.hold(fromRow(row)) : undefined;
  }

  /** Logs a patch that has been applied. */
  record(message: StoredMessage, patch: Patch<string>, receipt?: Receipt): void {
    const { conversationId, id } = message;
    this.entries.push(receipt ? [conversationId, id, patch, receipt] : [conversationId, id, patch]);
    this.ahead.add(message);
  }

  /** Writes the message's whole row with this commit. */
  save(message: StoredMessage): void {
    this.saved.add(this.hold(message));
  }

  /** Forgets a conversation's messages, whose rows the caller deletes, and removes their patches from the log. */
  purge(conversationId: string): void {
    for (const message of this.held.values()) if (message.conversationId === conversationId) this.release(message);
    this.isPurged = true;
  }

  /** The writes of the gathered commit, which takes the agent to `agent.version`. It may set `foldedVersion`. */
  writes(agent: AgentRow, now: number): Query[] {
    if (!this.hasChanges) return [];
    const { agentId } = this;
    const { version } = agent;
    if (this.isPurged) for (const message of this.ahead) this.save(message);
    else this.foldSome(agent);
    const rows: Query[] = [];
    for (const message of this.saved) {
      rows.push(upsertMessage(toRow(message)));
      this.ahead.delete(message);
      this.fold?.left.delete(message);
      this.entries.push([message.conversationId, message.id]);
    }
    if (this.ahead.size === 0) {
      agent.foldedVersion = version;
      this.fold = undefined;
      this.logBytes = 0;
      this.nextFoldCheck = FOLD_BYTES;
      return [...rows, dropLog({ agentId })];
    }
    const entries = JSON.stringify([now, ...this.entries]);
    this.logBytes += entries.length;
    if (version % COMMITS_PER_TRIM === 0) rows.push(trimLog({ agentId, foldedVersion: agent.foldedVersion }));
    return [...rows, appendLog({ agentId, version, entries })];
  }

  /** Ends the commit, and lets go of every message that nobody is writing. */
  settle(): void {
    for (const message of this.visitors)
      if (!this.ahead.has(message) && !isBeingWritten(message)) this.release(message);
    this.visitors.clear();
    this.saved.clear();
    this.entries = [];
    this.isPurged = false;
  }

  /** Applies the rows after `version`, which must not be older than the last fold. */
  async replay(session: Session, version: number): Promise<void> {
    type Step = { patch: Patch<string>; commit: { version: number; now: number }; receipt?: Receipt };
    const pending = new Map<string, { conversationId: string; id: string; steps: Step[] }>();
    for (const row of await session.read(logAfter({ agentId: this.agentId, version }))) {
      this.logBytes += row.entries.length;
      const [now, ...entries] = JSON.parse(row.entries) as [number, ...Entry[]];
      const commit = { version: row.version, now };
      for (const [conversationId, id, patch, receipt] of entries) {
        const key = keyOf(conversationId, id);
        if (patch) {
          const message = pending.get(key) ?? { conversationId, id, steps: [] };
          pending.set(key, message);
          message.steps.push({ patch, commit, receipt });
        } else {
          pending.delete(key);
          this.release(this.held.get(key));
        }
      }
    }
    await Promise.all(
      [...pending.values()].map(async ({ conversationId, id, steps }) => {
        const message = await this.load(session, conversationId, id);
        if (!message) throw new Error(`the patch log of ${this.agentId} names a message that has no row`);
        for (const { patch, commit, receipt } of steps) advance(message, patch, commit, receipt);
        this.ahead.add(message);
      }),
    );
  }

  /** Begins a fold if one is due, and takes it a few rows further. */
  private foldSome(agent: AgentRow): void {
    if (!this.fold && this.logBytes >= this.nextFoldCheck) {
      let cost = 0;
      for (const message of this.ahead) cost += sizeOf(message) + ROW_COST_BYTES;
      this.nextFoldCheck = Math.max(FOLD_BYTES, 2 * cost);
      if (this.logBytes < cost) return;
      this.fold = { upTo: agent.version - 1, left: new Set(this.ahead) };
      this.logBytes = 0;
    }
    if (!this.fold) return;
    let room = Math.max(1, this.entries.length / PATCHES_PER_ROW);
    for (const message of this.fold.left) {
      if (room-- < 1) return;
      this.save(message);
    }
    agent.foldedVersion = Math.max(agent.foldedVersion, this.fold.upTo);
    this.fold = undefined;
  }

  private hold(message: StoredMessage): StoredMessage {
    this.held.set(keyOf(message.conversationId, message.id), message);
    this.visitors.add(message);
    return message;
  }

  private release(message: StoredMessage | undefined): void {
    if (!message) return;
    this.held.delete(keyOf(message.conversationId, message.id));
    this.ahead.delete(message);
    this.visitors.delete(message);
    this.fold?.left.delete(message);
  }
}

const isBeingWritten = (message: StoredMessage): boolean => message.state === "streaming" && !message.queued;
