// A canvas in the store, and this node's copy of it. Between calls the copy holds nothing that is not stored.

import { messageOf, Refusal } from "../../protocol/errors.js";
import { giveWay, Steps } from "../../protocol/slices.js";
import type { Core } from "../core.js";
import type { MemoryHold } from "../memory-budget.js";
import { findLease, leaseGuards } from "../records/leases.js";
import type { Query } from "../storage/query.js";
import { readOne, type Session } from "../storage/store.js";
import { CanvasRows } from "./canvas-rows.js";
import { compacted } from "./compaction.js";
import { allOf, missingParts, partsOf } from "./log-parts.js";
import type { Peer } from "./peer.js";
import { type CanvasKey, countCanvases } from "./queries.js";
import { ITEMS_PER_WRITER, StructLog } from "./struct-log.js";
import { Change, readUpdate, type Update } from "./updates.js";

/** The rows are replaced when half of their bytes, and this many, are waste. That keeps the bytes written linear. */
const SLACK_BYTES = 64 * 1024;
/** What notes take in memory for each stored byte. */
const MEMORY_PER_BYTE = 3;
/** Until it is compacted, a copy may be this many times its limits. */
const MAX_EXCESS = 2.1;

export interface Edit {
  peer: Peer;
  bytes: Uint8Array;
  /** Set once the bytes have been checked. */
  update?: Update;
}

export interface Stored<Given> {
  /** All that changed, as updates in order. */
  parts: Uint8Array[];
  /** The edits that depend on others which the canvas lacks. Only their applicable parts are stored. */
  early: Given[];
}

type Size = Pick<StructLog, "bytes" | "items" | "ranges">;

const partsOfChange = async (change: Change): Promise<Uint8Array[]> =>
  change.isEmpty ? [] : allOf(partsOf(change.log, change.start, change.deleted));

function refusalOf(error: unknown, problem: string): Refusal {
  return error instanceof Refusal ? error : new Refusal("invalid_request", `${problem}: ${messageOf(error)}`);
}

/** Calls must not overlap. After one has thrown, the copy cannot be trusted. */
export class StoredCanvas {
  log = new StructLog();
  private readonly rows: CanvasRows;
  private isLoaded = false;
  private toleratedWaste = SLACK_BYTES;

  /** `onNews` hears what other nodes have stored. */
  constructor(
    private readonly core: Core,
    private readonly key: CanvasKey,
    private readonly memory: MemoryHold,
    private readonly onNews: (parts: Uint8Array[]) => void,
  ) {
    this.rows = new CanvasRows(core, key);
  }

  get version(): number {
    return this.rows.version;
  }

  /** Reads what the copy lacks. */
  async refresh(session: Session = this.core.store): Promise<void> {
    const { rows, isLoaded } = this;
    if (await rows.hasNews(session)) {
      const expected = isLoaded ? 0 : Math.min(rows.size, this.core.limits.canvasBytes) * MEMORY_PER_BYTE;
      this.reserve(Math.max(expected, this.memory.bytes));
      if (!isLoaded) await giveWay();
      const change = new Change(this.log, true, () => this.reserve(Math.max(expected, this.log.memoryBytes)));
      const steps = new Steps();
      const early: Update[] = [];
      for await (const bytes of rows.readNews(session)) {
        early.push(...(await change.apply([await readUpdate(bytes, steps)])));
      }
      await change.apply(early);
      this.memory.set(this.log.memoryBytes);
      if (isLoaded && !change.isEmpty) this.onNews(await partsOfChange(change));
    }
    this.isLoaded = true;
  }

  /**
   * Stores edits, provided that the leases under which agents made them are live. If they cannot be taken, nothing
   * has changed and it answers why.
   */
  async append<Given extends Edit>(edits: Given[]): Promise<Stored<Given> | Refusal> {
    const updates = await this.check(edits).catch((error) => refusalOf(error, "the canvas message is malformed"));
    if (updates instanceof Refusal) return updates;
    if (!this.isLoaded) await this.refresh();
    const epochs = [...new Set(edits.flatMap(({ peer }) => peer.epoch ?? []))];
    const users = [...new Set(edits.flatMap(({ peer }) => peer.userId ?? []))];
    const guards = leaseGuards(this.key.agentId, epochs);
    const unstored: Uint8Array[] = [];
    const result = await this.rows.exclusive(async (session) => {
      const [ended] = await Promise.all([this.checkLeases(session, epochs), this.refresh(session)]);
      if (ended) return ended;
      const draft = await this.draft(session, updates, users).catch((error) =>
        refusalOf(error, "the update does not fit the canvas"),
      );
      if (draft instanceof Refusal) return this.undo(session, draft);
      for (const part of draft.parts) unstored.push(part);
      if (unstored.length > 0) await this.rows.addSome(session, unstored, guards, draft.adds ? users : []);
      const early = new Set<Update | undefined>(draft.early);
      return { parts: draft.parts, early: edits.filter(({ update }) => early.has(update)) };
    });
    await this.addRows(unstored, guards);
    return result;
  }

  /**
   * Replaces the rows if they are mostly waste. The new rows are all stored before the old ones go, so it may stop
   * after any commit.
   */
  async compactIfDue(): Promise<void> {
    const { rows } = this;
    const { memory } = this.core;
    if (this.waste < Math.max(rows.size / 2, this.toleratedWaste) || memory.used > memory.bytes) return;
    const last = rows.version;
    await this.compact();
    await this.addRows(await allOf(missingParts(this.log)), []);
    for (let isMore = true; isMore; ) isMore = await this.commitStep((session) => rows.removeSome(session, last));
    this.toleratedWaste = SLACK_BYTES + 2 * Math.max(this.waste, 0);
  }

  private get waste(): number {
    return this.rows.size - this.log.bytes + this.log.garbage;
  }

  private async check(edits: Edit[]): Promise<Update[]> {
    const maxWriters = Math.max(Math.ceil(this.core.limits.canvasItems / ITEMS_PER_WRITER), this.log.writers.size);
    const steps = new Steps();
    const updates: Update[] = [];
    for (const edit of edits) {
      edit.update ??= await readUpdate(edit.bytes, steps, maxWriters);
      updates.push(edit.update);
    }
    return updates;
  }

  /** Changes the copy, and throws if it must not stay so. */
  private async draft(
    session: Session,
    updates: Update[],
    users: string[],
  ): Promise<Stored<Update> & { adds: boolean }> {
    const { log } = this;
    const before = { bytes: log.bytes, items: log.items, ranges: log.ranges };
    const change = new Change(log, false, () => {
      const excess = this.excessOver(before, MAX_EXCESS);
      if (excess) throw excess;
      this.reserve(log.memoryBytes);
    });
    const early = await change.apply(updates);
    const parts = await partsOfChange(change);
    const adds = log.length > change.start;
    if (adds) await this.rows.requireQuota(session, users, log.bytes - before.bytes);
    // Deleting takes some bytes and items too, but a full canvas must allow it.
    const excess = (): Refusal | undefined => (adds ? this.excessOver(before, 1) : this.excessOfRanges(before));
    if (excess()) await this.compact();
    const refusal = excess();
    if (refusal) throw refusal;
    if (!change.isEmpty && this.version === 0) await this.checkCount(session);
    return { parts, early, adds };
  }

  /** A canvas that was over a limit `before`, because the limit is new or was lowered, can still be changed. */
  private excessOver(before: Size, factor: number): Refusal | undefined {
    const { canvasBytes, canvasItems } = this.core.limits;
    const isOver = (size: keyof Size, limit: number): boolean =>
      this.log[size] > factor * Math.max(limit, before[size]);
    const limit =
      (isOver("bytes", canvasBytes) && `${canvasBytes} bytes`) ||
      (isOver("items", canvasItems) && `${canvasItems} items`);
    return limit ? new Refusal("too_large", `a canvas holds at most ${limit}; remove something from it`) : undefined;
  }

  private excessOfRanges(before: Size): Refusal | undefined {
    const limit = Math.ceil(this.core.limits.canvasItems / 2);
    if (this.log.ranges <= Math.max(limit, before.ranges)) return undefined;
    return new Refusal("too_large", `a canvas remembers at most ${limit} separate deletions; copy it to a new one`);
  }

  /** Whatever is stored must open, so a canvas that has the hub's memory nearly to itself may pass the budget. */
  private reserve(bytes: number): void {
    const { used, bytes: budget } = this.core.memory;
    if (used - this.memory.bytes < budget / 8) this.memory.set(bytes);
    else this.memory.resize(bytes);
  }

  /** The second copy is short-lived, so it may pass the budget, unless something else has. */
  private async compact(): Promise<void> {
    const { used, bytes: budget } = this.core.memory;
    if (used - this.memory.bytes > budget) this.memory.resize(2 * this.log.memoryBytes);
    else this.memory.set(2 * this.log.memoryBytes);
    this.log = await compacted(this.log);
    this.memory.set(this.log.memoryBytes);
  }

  /** A change cannot be rolled back, so the copy is read anew. No other node can have written since the last read. */
  private async undo(session: Session, refusal: Refusal): Promise<Refusal> {
    this.log = new StructLog();
    this.rows.version = 0;
    this.isLoaded = false;
    await this.refresh(session);
    return refusal;
  }

  private async addRows(updates: Uint8Array[], guards: Query[]): Promise<void> {
    while (updates.length > 0) await this.commitStep((session) => this.rows.addSome(session, updates, guards));
  }

  private commitStep<Result>(commit: (session: Session) => Promise<Result>): Promise<Result> {
    return this.rows.exclusive((session) => this.refresh(session).then(() => commit(session)));
  }

  /** The hint that closes a fenced agent's socket may come from another node, later than the agent's next edit. */
  private async checkLeases(session: Session, epochs: number[]): Promise<Refusal | undefined> {
    const found = await Promise.all(epochs.map((epoch) => findLease(session, { agentId: this.key.agentId, epoch })));
    return found.find((lease) => lease instanceof Refusal);
  }

  private async checkCount(session: Session): Promise<void> {
    const { canvasesPerAgent } = this.core.limits;
    const held = await readOne(session, countCanvases({ agentId: this.key.agentId }));
    if (Number(held?.count) < canvasesPerAgent) return;
    throw new Refusal("forbidden", `an agent may have ${canvasesPerAgent} canvases; delete old conversations`);
  }
}
