// Removes the rows that a clear or a delete has hidden, in commits so small that no other write waits long.

import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import type { Ledgers, Rule } from "../ledger/ledgers.js";
import { erasureOf } from "../records/erasures.js";
import { evenWhenFull, mustChange, type Query, query } from "../storage/query.js";
import { ROW_BYTES } from "../storage/storage-use.js";
import { Conflict, readOne } from "../storage/store.js";
import type { ErasureRow } from "../storage/tables.js";
import { Turns } from "../turns.js";
import { CLEAR_STEPS, DELETE_STEPS, type ErasureStep } from "./erasure-steps.js";

/** A commit removes rows until they hold this much. */
const SLICE_BYTES = 2 * 1024 * 1024;

/** How often a node looks for erasures that have failed, or whose node has died. */
const RESUME_MS = 30_000;

type Key = Pick<ErasureRow, "conversationId" | "id">;

const unfinished = query((db, _: object) => db.selectFrom("erasures").select("conversationId"));

const touchErasure = query((db, p: Key) =>
  db.updateTable("erasures").set({ id: p.id }).where("conversationId", "=", p.conversationId).where("id", "=", p.id),
);

const endErasure = query((db, p: Key) => db.deleteFrom("erasures").where("conversationId", "=", p.conversationId));

// The canvas goes first: the trigger that stops counting it asks its conversation for the owner.
const deleteCanvas = query((db, p: Key) => db.deleteFrom("canvases").where("conversationId", "=", p.conversationId));
const deleteConversation = query((db, p: Key) => db.deleteFrom("conversations").where("id", "=", p.conversationId));

/** PostgreSQL gives up its reserve only when a commit has failed for lack of room. */
const againIfFull = <Result>(commit: () => Promise<Result>): Promise<Result> =>
  commit().catch((error) => {
    if (error instanceof Refusal && error.code === "store_full") return commit();
    throw error;
  });

export class Eraser {
  private readonly erasures = new Turns();
  /** Slices of all erasures take turns, so that many at once cost other writes no more than one does. */
  private readonly slices = new Turns();
  private timer?: NodeJS.Timeout;
  private isClosed = false;

  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
  ) {
    // A crash may also have come between the last slice and the scrub.
    void this.resume(() => this.scrub());
  }

  /** Runs the rule that clears or deletes a conversation. Call `erase` next. */
  begin<Result>(agentId: string, rule: Rule<Result>): Promise<Result> {
    return againIfFull(() => this.ledgers.run("alone", agentId, rule));
  }

  /** Resolves when the conversations' hidden rows are gone, and their room has been given back. */
  async erase(...conversationIds: string[]): Promise<void> {
    const deletedBytes = new Map<string, number>();
    for (const id of conversationIds) await this.erasures.take(id, () => this.run(id, deletedBytes));
    await this.scrub(deletedBytes);
  }

  /** What is left is erased after the next start, or by another node. */
  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
  }

  private async scrub(deletedBytes?: Map<string, number>): Promise<void> {
    await this.ledgers.emptySharedLog();
    await this.core.store.scrub(deletedBytes);
  }

  private async resume(first?: () => Promise<void>): Promise<void> {
    try {
      await first?.();
      for (const { conversationId } of await this.core.store.read(unfinished({}))) await this.erase(conversationId);
    } catch (err) {
      if (!this.isClosed) this.core.log.warn({ err }, "a clear or a delete is unfinished, and will be tried again");
    }
    if (!this.isClosed) this.timer = setTimeout(() => this.resume(), RESUME_MS);
  }

  private async run(conversationId: string, deletedBytes: Map<string, number>): Promise<void> {
    const { store } = this.core;
    const current = () => readOne(store, erasureOf({ conversationId }));
    for (let erasure = await current(); erasure; erasure = await current()) {
      const key = { conversationId, id: erasure.id };
      try {
        for (const step of erasure.deletes ? DELETE_STEPS : CLEAR_STEPS) {
          deletedBytes.set(step.table, (deletedBytes.get(step.table) ?? 0) + (await this.takeStep(step, erasure)));
        }
        const last = erasure.deletes ? [deleteCanvas(key), deleteConversation(key)] : [];
        await this.commit(key, [...last, endErasure(key)]);
      } catch (error) {
        // Another node may have finished this erasure, or a later one may have replaced it.
        if (!(error instanceof Conflict) || (await current())?.id === key.id) throw error;
      }
    }
  }

  /** Answers how many bytes it removed. */
  private async takeStep(step: ErasureStep, erasure: ErasureRow): Promise<number> {
    const { store } = this.core;
    const { conversationId, id } = erasure;
    let total = 0;
    let rows = await store.read(step.next(erasure));
    while (rows.length > 0) {
      let bytes = 0;
      const slice = rows.filter(({ size }) => {
        const isWithin = bytes < SLICE_BYTES;
        if (isWithin) bytes += size;
        return isWithin;
      });
      await this.commit(
        { conversationId, id },
        slice.map((row) => step.remove(row, erasure)),
      );
      total += bytes + slice.length * ROW_BYTES;
      // On a full disk, this makes the room for the next slice.
      if (bytes >= SLICE_BYTES) await store.scrub();
      rows = slice.length < rows.length ? rows.slice(slice.length) : await store.read(step.next(erasure, slice.at(-1)));
    }
    return total;
  }

  private commit(erasure: Key, writes: Query[]): Promise<void> {
    return this.slices.take("all", async () => {
      if (this.isClosed) throw new Refusal("store_unavailable", "the hub is shutting down, and will finish this later");
      await againIfFull(() => this.core.store.commit([evenWhenFull(mustChange(touchErasure(erasure))), ...writes]));
    });
  }
}
