// One agent's messages in memory, and the log that makes their patches durable.
//
// A commit appends one log row, however many replies it touches. A message's own row is written when it is created,
// when it ends, when its text moves to blobs, and when the log is folded. A message with patches in the log is "ahead"
// of its row, and stays in memory. Another node catches up by replaying the rows that it has not seen.

import type { MemoryHold } from "../memory-budget.js";
import { paceOf } from "../pace.js";
import { dropBlobsOf } from "../storage/blobs.js";
import { type Query, query } from "../storage/query.js";
import type { Session } from "../storage/store.js";
import type { AgentRow, PatchLogRow } from "../storage/tables.js";
import { empty } from "./empty.js";
import { INLINE_BYTES, isOverdue, messageWrites, readMessage } from "./message-rows.js";
import { hasSpans, type StoredPatch } from "./message-text.js";
import { advance, type Receipt, rowBytesOf, type StoredMessage } from "./stored-message.js";

/** The log is folded when it outgrows this and also the rows that a fold would write, so total work stays linear. */
const FOLD_BYTES = 4 * 1024 * 1024;

/** Writing a row costs about as much as writing this many bytes of it. */
const ROW_COST_BYTES = 4096;

// A fold in one commit would stall every reply. So a commit writes a row for every few of its patches, and at least
// one, and the log goes bit by bit.
const PATCHES_PER_ROW = 8;
const COMMITS_PER_TRIM = 16;

/** The rows of a fold that one commit writes stop at this size. */
const FOLD_STEP_BYTES = 1024 * 1024;

/**
 * Once an agent's messages have this many bytes in memory, each keeps only a little text. A clear, or the end of a
 * lease, writes all their rows in one commit.
 */
const CROWDED_BYTES = 8 * 1024 * 1024;
const CROWDED_INLINE_BYTES = 4096;

/** Text takes up to twice its bytes in memory, and so do receipts. */
const MEMORY_PER_BYTE = 2;

const ROWS_PER_REPLAY = 64;
const SLICE_MS = 10;

/** An entry without a patch says that the message's row was written, and so holds every earlier entry. */
export type Entry = [conversationId: string, id: string, patch?: StoredPatch, receipt?: Receipt];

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
export const logAfter = query((db, p: { agentId: string; version: number; limit: number }) =>
  db
    .selectFrom("patchLog")
    .selectAll()
    .where("agentId", "=", p.agentId)
    .where("version", ">", p.version)
    .orderBy("version")
    .limit(p.limit),
);

/** The writes that add rows to an agent's own log, and trim it a little. */
export function appendToLog({ id: agentId, foldedVersion }: AgentRow, rows: PatchLogRow[]): Query[] {
  const trims = rows.filter(({ version }) => version % COMMITS_PER_TRIM === 0);
  const writes = trims.map(() => trimLog({ agentId, foldedVersion }));
  const kept = rows.filter(({ version }) => version > foldedVersion);
  const last = kept.at(-1);
  if (!last) return writes;
  const entries = kept.length === 1 ? last.entries : `[${kept.map(({ entries }) => entries.slice(1, -1)).join()}]`;
  return [...writes, appendLog({ ...last, entries })];
}

/** A row lists one commit or several, each as its time and then its entries, and has the version of the last. */
function commitsOf(row: PatchLogRow): { version: number; now: number; entries: Entry[] }[] {
  const commits: { now: number; entries: Entry[] }[] = [];
  for (const item of JSON.parse(row.entries) as (number | Entry)[]) {
    if (typeof item === "number") commits.push({ now: item, entries: [] });
    else commits.at(-1)?.entries.push(item);
  }
  return commits.map((commit, index) => ({ ...commit, version: row.version - (commits.length - 1 - index) }));
}

/** Ids hold no control character, so the line feed keeps them apart. */
const keyOf = (conversationId: string, id: string): string => `${conversationId}\n${id}`;

export class PatchLog {
  private readonly held = new Map<string, StoredMessage>();
  private heldBytes = 0;
  private readonly ahead = new Set<StoredMessage>();
  private logBytes = 0;
  private nextFoldCheck = FOLD_BYTES;
  /** The fold under way: once the rows that are left have been written, the log up to that version is not needed. */
  private fold?: { upTo: number; left: Set<StoredMessage> };

  // The commit that is being gathered.
  private entries: Entry[] = [];
  private readonly saved = new Set<StoredMessage>();
  private readonly visitors = new Set<StoredMessage>();
  private purged: string[] = [];
  /** The bytes of the rows that it has read or will write. */
  rowBytes = 0;

  constructor(
    private readonly agentId: string,
    readonly memory: MemoryHold,
  ) {}

  get hasChanges(): boolean {
    return this.entries.length > 0 || this.saved.size > 0 || this.purged.length > 0;
  }

  /** The message, if it is in memory. If it is not, its row is current. */
  peek(conversationId: string, id: string): StoredMessage | undefined {
    return this.held.get(keyOf(conversationId, id));
  }

  async load(session: Session, conversationId: string, id: string): Promise<StoredMessage | undefined> {
    const held = this.peek(conversationId, id);
    if (held) return held;
    const message = await readMessage(session, conversationId, id);
    return message?.agentId === this.agentId ? this.hold(message) : undefined;
  }

  /** Logs a patch that has been applied, or saves its message if that should not stay in memory as it is. */
  record(message: StoredMessage, patch: StoredPatch, receipt?: Receipt): void {
    this.recount(message);
    if (hasSpans(patch) || isOverdue(message, this.inlineBytes) || !this.fitsInMemory) {
      this.save(message);
      return;
    }
    const { conversationId, id } = message;
    this.entries.push(receipt ? [conversationId, id, patch, receipt] : [conversationId, id, patch]);
    this.ahead.add(message);
  }

  /** Writes the message's whole row with this commit. */
  save(message: StoredMessage): void {
    this.saved.add(this.hold(message));
  }

  /** Forgets a conversation's messages, whose rows the caller deletes, drops its blobs, and removes its patches from the log. */
  purge(conversationId: string): void {
    for (const message of this.held.values()) if (message.conversationId === conversationId) this.release(message);
    this.purged.push(conversationId);
  }

  /**
   * What the gathered commit stores, which takes the agent to `agent.version`: writes, and a row for the log.
   * It may set `foldedVersion`.
   */
  changes(agent: AgentRow, now: number): { writes: Query[]; logRow?: PatchLogRow } {
    if (!this.hasChanges) return { writes: [] };
    const { agentId } = this;
    const { version } = agent;
    if (this.purged.length > 0) for (const message of this.ahead) this.save(message);
    else this.foldSome(agent);
    const rows: Query[] = this.purged.map((id) => dropBlobsOf({ id }));
    const { inlineBytes } = this;
    for (const message of this.saved) {
      rows.push(...messageWrites(message, inlineBytes, now));
      this.recount(message);
      this.ahead.delete(message);
      this.fold?.left.delete(message);
      this.entries.push([message.conversationId, message.id]);
    }
    if (this.ahead.size === 0) {
      agent.foldedVersion = version;
      this.fold = undefined;
      this.logBytes = 0;
      this.nextFoldCheck = FOLD_BYTES;
      return { writes: [...rows, dropLog({ agentId })] };
    }
    const entries = JSON.stringify([now, ...this.entries]);
    this.logBytes += entries.length;
    return { writes: rows, logRow: { agentId, version, entries } };
  }

  /** Ends the commit, and lets go of every message that nobody is writing, or that does not fit in memory. */
  settle(): void {
    for (const message of this.visitors) {
      if (!this.ahead.has(message) && !(isBeingWritten(message) && this.fitsInMemory)) this.release(message);
    }
    this.memory.set(MEMORY_PER_BYTE * this.heldBytes);
    this.rowBytes = 0;
    empty(this.visitors, this.saved);
    this.entries = [];
    this.purged = [];
  }

  /** Applies the log's rows after `version`, which must not be older than the last fold, and then `laterRows`. */
  async replay(session: Session, version: number, laterRows: PatchLogRow[]): Promise<void> {
    type Step = { patch: StoredPatch; commit: { version: number; now: number }; receipt?: Receipt };
    const pending = new Map<string, { conversationId: string; id: string; steps: Step[] }>();
    const pace = paceOf(SLICE_MS);
    for await (const row of this.rowsAfter(session, version, laterRows)) {
      this.logBytes += row.entries.length;
      for (const { entries, ...commit } of commitsOf(row)) {
        if (commit.version <= version) continue;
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
      await pace();
    }
    for (const messages = [...pending.values()]; messages.length > 0; await pace()) {
      await Promise.all(
        messages.splice(-ROWS_PER_REPLAY).map(async ({ conversationId, id, steps }) => {
          const message = await this.load(session, conversationId, id);
          if (!message) throw new Error(`the patch log of ${this.agentId} names a message that has no row`);
          for (const { patch, commit, receipt } of steps) advance(message, patch, commit, receipt);
          this.recount(message);
          this.ahead.add(message);
        }),
      );
    }
    this.rowBytes = 0;
  }

  private async *rowsAfter(session: Session, version: number, laterRows: PatchLogRow[]): AsyncGenerator<PatchLogRow> {
    for (let after: number | undefined = version; after !== undefined; ) {
      const rows: PatchLogRow[] = await session.read(
        logAfter({ agentId: this.agentId, version: after, limit: ROWS_PER_REPLAY }),
      );
      yield* rows;
      after = rows[ROWS_PER_REPLAY - 1]?.version;
    }
    yield* laterRows;
  }

  private get fitsInMemory(): boolean {
    return this.memory.fits(MEMORY_PER_BYTE * this.heldBytes);
  }

  private get inlineBytes(): number {
    return this.heldBytes > CROWDED_BYTES || !this.fitsInMemory ? CROWDED_INLINE_BYTES : INLINE_BYTES;
  }

  /** Begins a fold if one is due, and takes it a few rows further. */
  private foldSome(agent: AgentRow): void {
    if (!this.fold && this.logBytes >= this.nextFoldCheck) {
      let cost = 0;
      for (const message of this.ahead) cost += rowBytesOf(message) + ROW_COST_BYTES;
      this.nextFoldCheck = Math.max(FOLD_BYTES, 2 * cost);
      if (this.logBytes < cost) return;
      this.fold = { upTo: agent.version - 1, left: new Set(this.ahead) };
      this.logBytes = 0;
    }
    if (!this.fold) return;
    const bytesBefore = this.rowBytes;
    let room = Math.max(1, this.entries.length / PATCHES_PER_ROW);
    for (const message of this.fold.left) {
      if (room-- < 1 || this.rowBytes > bytesBefore + FOLD_STEP_BYTES) return;
      this.save(message);
    }
    agent.foldedVersion = Math.max(agent.foldedVersion, this.fold.upTo);
    this.fold = undefined;
  }

  private hold(message: StoredMessage): StoredMessage {
    const key = keyOf(message.conversationId, message.id);
    if (this.held.get(key) !== message) this.release(this.held.get(key));
    this.held.set(key, message);
    const bytes = this.recount(message);
    if (!this.visitors.has(message)) this.rowBytes += bytes;
    this.visitors.add(message);
    return message;
  }

  private recount(message: StoredMessage, bytes = rowBytesOf(message)): number {
    this.heldBytes += bytes - message.countedBytes;
    message.countedBytes = bytes;
    return bytes;
  }

  private release(message: StoredMessage | undefined): void {
    if (!message) return;
    this.held.delete(keyOf(message.conversationId, message.id));
    this.recount(message, 0);
    this.ahead.delete(message);
    this.visitors.delete(message);
    this.fold?.left.delete(message);
  }
}

const isBeingWritten = (message: StoredMessage): boolean => message.state === "streaming" && !message.queued;
