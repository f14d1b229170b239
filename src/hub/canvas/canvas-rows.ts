// The rows of one canvas in the store. Each is a Yjs update, and it does no harm if two rows hold the same.

import { OWNER_ID } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import { conversationById, noSuchConversation } from "../records/conversations.js";
import { requireQuota } from "../records/quota.js";
import { mustChange, type Query } from "../storage/query.js";
import { commitOr, readOne, type Session } from "../storage/store.js";
import {
  adoptCanvas,
  advanceCanvas,
  type CanvasKey,
  canvasHead,
  conversationOf,
  insertCanvas,
  insertUpdate,
  newestSizesUpTo,
  ROWS_PER_READ,
  removeUpdates,
  shareCanvas,
  updatesAfter,
} from "./queries.js";

/** What a row counts for besides its bytes, so that many tiny rows are compacted too. */
const ROW_BYTES = 64;
/** A commit holds up everyone else's, so it writes or removes about this much at most. */
const COMMIT_BYTES = 1024 * 1024;

/** Takes from the start of `rows` what one commit has room for. */
export function takeForCommit<Row extends { length: number }>(rows: Row[]): { taken: Row[]; size: number } {
  let [count, size] = [0, 0];
  for (; count < rows.length && size < COMMIT_BYTES; count++) size += Number(rows[count]?.length) + ROW_BYTES;
  return { taken: rows.splice(0, count), size };
}

export class CanvasRows {
  /** The sequence of the newest row that has been read or written here. */
  version = 0;
  /** What all rows count for. */
  size = 0;
  /** The user against whose quota a named canvas counts. That of a conversation counts against the conversation's. */
  private ownerId: string | null = null;
  private isShared = 0;

  constructor(
    private readonly core: Core,
    private readonly key: CanvasKey,
  ) {}

  /** Runs `work` while no other node writes this canvas. It may commit once. */
  exclusive<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    return this.core.store.exclusive(`canvas ${this.key.agentId} ${this.key.canvasId}`, work);
  }

  /** Whether there are unread rows. Throws if the canvas is that of a conversation which its agent does not have. */
  async hasNews(session: Session): Promise<boolean> {
    const id = conversationOf(this.key.canvasId);
    if (id && (await readOne(session, conversationById({ id })))?.agentId !== this.key.agentId) {
      throw noSuchConversation(id);
    }
    const {
      version = 0,
      size = 0,
      ownerId = null,
      isShared = 0,
    } = (await readOne(session, canvasHead(this.key))) ?? {};
    if (version < this.version) throw new Refusal("not_found", "the canvas has been deleted");
    this.size = size;
    this.ownerId = ownerId;
    this.isShared = isShared;
    return version > this.version;
  }

  /** The unread rows. Those that another node removes meanwhile are all in newer rows, which are still to come. */
  async *readNews(session: Session): AsyncGenerator<Uint8Array> {
    for (let count = ROWS_PER_READ; count === ROWS_PER_READ; ) {
      const rows = await session.read(updatesAfter({ ...this.key, version: this.version }));
      this.version = rows.at(-1)?.sequence ?? this.version;
      count = rows.length;
      for (const { bytes } of rows) yield bytes;
    }
  }

  /** Refuses an addition that does not fit the quota of its authors, or of the user whom the canvas counts against. */
  async requireQuota(session: Session, authors: string[], bytes: number): Promise<void> {
    const adopter = this.adopterAmong(authors);
    // The hub's owner and agents are never refused, just as a reply is never cut short.
    const payer = authors.some((user) => user !== OWNER_ID) ? this.ownerId : null;
    for (const user of new Set(payer ? [...authors, payer] : authors)) {
      await requireQuota(session, this.core.limits, user, bytes + (user === adopter ? this.size : 0)).catch((error) => {
        if (authors.includes(user) || error?.code !== "quota_exceeded") throw error;
        throw new Refusal("quota_exceeded", "the user who first drew on this canvas has no storage quota left for it");
      });
    }
  }

  /** Stores the first of `updates`, and takes those out of the list. `authors` are the users who add something by them. */
  async addSome(session: Session, updates: Uint8Array[], guards: Query[], authors: string[] = []): Promise<void> {
    const { agentId, canvasId: id } = this.key;
    const { taken, size: added } = takeForCommit(updates);
    const head = { version: this.version + taken.length, size: this.size + added };
    const conversationId = conversationOf(id) ?? null;
    const ownerId = this.adopterAmong(authors);
    const payer = ownerId ?? this.ownerId;
    const isShared = payer && ((ownerId && this.version > 0) || authors.some((user) => user !== payer));
    await this.commit(session, head, [
      ...guards,
      this.version === 0
        ? insertCanvas({
            agentId,
            id,
            conversationId,
            ownerId: null,
            isShared: 0,
            ...head,
            createdAt: this.core.store.now(),
          })
        : mustChange(advanceCanvas({ ...this.key, from: this.version, ...head })),
      ...(ownerId ? [adoptCanvas({ ...this.key, ownerId })] : []),
      ...(isShared && !this.isShared ? [shareCanvas(this.key)] : []),
      ...taken.map((bytes, index) => insertUpdate({ ...this.key, sequence: this.version + 1 + index, bytes })),
    ]);
  }

  /** Removes the newest rows up to `last`, so that those left still depend on no other. Answers whether any are left. */
  async removeSome(session: Session, last: number): Promise<boolean> {
    const rows = await session.read(newestSizesUpTo({ ...this.key, last }));
    const mayBeMore = rows.length === ROWS_PER_READ;
    const { taken, size } = takeForCommit(rows);
    const head = { version: this.version, size: Math.max(this.size - size, 0) };
    await this.commit(session, head, [
      mustChange(advanceCanvas({ ...this.key, from: this.version, ...head })),
      removeUpdates({ ...this.key, first: taken.at(-1)?.sequence ?? last, last }),
    ]);
    return mayBeMore || rows.length > 0;
  }

  /** A named canvas counts against the first user with a quota who adds to it, whoever began it. */
  private adopterAmong(authors: string[]): string | undefined {
    if (this.ownerId !== null || conversationOf(this.key.canvasId)) return undefined;
    return authors.find((user) => user !== OWNER_ID);
  }

  private async commit(session: Session, head: { version: number; size: number }, writes: Query[]): Promise<void> {
    // A lease has just ended, the conversation was deleted, or the lock was lost. Peers learn which on their return.
    await commitOr(session, writes, () => new Refusal("busy", "the canvas changed meanwhile; connect again"));
    Object.assign(this, head);
  }
}
