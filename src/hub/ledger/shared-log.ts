// A row in an agent's own log dirties a page of the store, however small it is. So while several agents write, the small
// rows of one pass of the event loop are stored as one row here. Each agent keeps its rows in memory too, and moves a
// few dozen to its own log at a time. Only a node that has the store to itself appends here.

import { evenWhenFull, query } from "../storage/query.js";
import type { Store } from "../storage/store.js";
import type { PatchLogRow, SharedLogRow } from "../storage/tables.js";

/** A longer row fills enough of a page by itself. */
const ENTRIES_LENGTH = 1024;

/** An agent moves its rows when it has between one and two times this many, so that agents do not move in step. */
const ROWS_PER_MOVE = 24;

/** A shared row leaves as soon as it has this many, so that the store writes while the hub decides the next. */
const ROWS_PER_APPEND = 64;
const ROWS_PER_TRIM = 32;

const allRows = query((db, _: object) => db.selectFrom("sharedLog").selectAll().orderBy("id"));
const append = query((db, row: SharedLogRow) => db.insertInto("sharedLog").values(row));
const trim = query((db, p: { id: number }) => db.deleteFrom("sharedLog").where("id", "<=", p.id));

/** One agent's rows that its own log lacks. */
interface Unmoved {
  rows: PatchLogRow[];
  /** The shared row that holds the first of them. */
  firstId: number;
  limit: number;
}

/** The next shared row. `store` commits it, and `stored` settles when that is done. */
interface Gathering {
  rows: PatchLogRow[];
  stored: Promise<void>;
  store(): void;
}

export class SharedLog {
  /** The newest shared row that is on disk. */
  storedId = 0;
  private lastId = 0;
  private trimmedId = 0;
  /** In the order of `firstId`. */
  private readonly unmoved = new Map<string, Unmoved>();
  private gathering?: Gathering;

  private constructor(private readonly store: Store) {}

  /** Reads what the last hub on this store has left. */
  static async load(store: Store): Promise<SharedLog> {
    const log = new SharedLog(store);
    const stored = await store.read(allRows({}));
    for (const { id, rows } of stored) log.remember(id, JSON.parse(rows));
    log.lastId = log.storedId;
    log.trimmedId = (stored[0]?.id ?? 1) - 1;
    return log;
  }

  /** An agent's rows after a version, oldest first. */
  rowsAfter(agentId: string, version: number): PatchLogRow[] {
    return this.unmoved.get(agentId)?.rows.filter((row) => row.version > version) ?? [];
  }

  /** Whether an agent has yet to move a row from the shared rows up to `id`. */
  holds(agentId: string, id = this.storedId): boolean {
    return (this.unmoved.get(agentId)?.firstId ?? Infinity) <= id;
  }

  agentsUpTo(id: number): string[] {
    return [...this.unmoved.keys()].filter((agentId) => this.holds(agentId, id));
  }

  /** Whether a row is better stored here than in its agent's own log. */
  takes({ agentId, entries }: PatchLogRow, othersAreBusy: boolean): boolean {
    if (this.store.shared || entries.length > ENTRIES_LENGTH) return false;
    const unmoved = this.unmoved.get(agentId);
    return unmoved ? unmoved.rows.length < unmoved.limit : othersAreBusy;
  }

  /** Resolves when the row is on disk. */
  append(row: PatchLogRow): Promise<void> {
    this.gathering ??= this.gather();
    const { rows, stored, store } = this.gathering;
    if (rows.push(row) === ROWS_PER_APPEND) store();
    return stored;
  }

  /** Notes that an agent's own log has all its rows. */
  moved(agentId: string): void {
    this.unmoved.delete(agentId);
  }

  /** Deletes the shared rows up to `id`, which no agent may still need. */
  async trim(id: number): Promise<void> {
    while (this.trimmedId < id) {
      const upTo = Math.min(id, this.trimmedId + ROWS_PER_TRIM);
      await this.store.commit([evenWhenFull(trim({ id: upTo }))]);
      this.trimmedId = upTo;
    }
  }

  private gather(): Gathering {
    const rows: PatchLogRow[] = [];
    let store!: () => void;
    const stored = new Promise<void>((resolve) => {
      store = () => {
        clearImmediate(due);
        this.gathering = undefined;
        const id = ++this.lastId;
        resolve(this.store.commit([append({ id, rows: JSON.stringify(rows) })]).then(() => this.remember(id, rows)));
      };
    });
    const due = setImmediate(store);
    return { rows, stored, store };
  }

  private remember(id: number, rows: PatchLogRow[]): void {
    this.storedId = id;
    for (const row of rows) {
      const unmoved = this.unmoved.get(row.agentId);
      if (unmoved) unmoved.rows.push(row);
      else this.unmoved.set(row.agentId, { rows: [row], firstId: id, limit: ROWS_PER_MOVE * (1 + Math.random()) });
    }
  }
}
