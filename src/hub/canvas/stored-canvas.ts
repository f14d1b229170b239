// A canvas in the store, and this node's copy of it. Between calls the copy holds nothing that is not stored.

import * as Y from "yjs";
import { messageOf, Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import { conversationById, noSuchConversation } from "../records/conversations.js";
import { findLease, leaseGuards } from "../records/leases.js";
import { mustChange, type Query } from "../storage/query.js";
import { commitOr, readOne, type Session } from "../storage/store.js";
import {
  advanceCanvas,
  type CanvasKey,
  canvasHead,
  conversationOf,
  countCanvases,
  insertCanvas,
  insertUpdate,
  removeUpdatesBefore,
  updatesAfter,
} from "./queries.js";
import { type Applied, applyTogether, integrate } from "./updates.js";

/** What an update's row counts for besides its bytes, so that many tiny rows are compacted too. */
const ROW_BYTES = 64;
/** The log is compacted when it has doubled and grown by this, which keeps the bytes written linear in the edits. */
const SLACK_BYTES = 64 * 1024;

interface Draft extends Applied {
  /** The whole document, if it is to replace the rows so far. */
  snapshot?: Uint8Array;
}

/** Calls must not overlap. After one has thrown, the copy cannot be trusted. */
export class StoredCanvas {
  doc = new Y.Doc();
  /** The sequence of the newest row in the copy. */
  version = 0;
  private size = 0;
  private compactedSize = 0;
  private isLoaded = false;

  /** `onNews` hears what other nodes have stored. */
  constructor(
    private readonly core: Core,
    private readonly key: CanvasKey,
    private readonly onNews: (change: Uint8Array) => void,
  ) {}

  /** Reads what the copy lacks. Throws if the canvas is that of a conversation which its agent does not have. */
  async refresh(session: Session = this.core.store): Promise<void> {
    const id = conversationOf(this.key.canvasId);
    if (id && (await readOne(session, conversationById({ id })))?.agentId !== this.key.agentId) {
      throw noSuchConversation(id);
    }
    if (!this.isLoaded) return this.load(session);
    const unseen = await this.readUnseen(session);
    const change = unseen.length > 0 && applyTogether(this.doc, unseen).change;
    if (change) this.onNews(change);
  }

  /**
   * Stores updates as one row, provided that the leases of `epochs`, under which some were made, are live.
   * If they cannot be taken, nothing has changed and it answers why.
   */
  append(updates: Uint8Array[], epochs: number[]): Promise<Applied | Refusal> {
    const { agentId, canvasId } = this.key;
    return this.core.store.exclusive(`canvas ${agentId} ${canvasId}`, async (session) => {
      const [ended] = await Promise.all([this.checkLeases(session, epochs), this.refresh(session)]);
      if (ended) return ended;
      const draft = this.draft(updates);
      if (draft instanceof Refusal) return this.undo(session, draft);
      if (!draft.change) return draft;
      const noRoom = this.version === 0 && (await this.checkCount(session));
      if (noRoom) return this.undo(session, noRoom);
      await this.commit(session, epochs, draft.snapshot ?? draft.change, draft.snapshot !== undefined);
      return draft;
    });
  }

  /** Makes the copy from nothing, which is no news to anyone. */
  private async load(session: Session): Promise<void> {
    this.doc = new Y.Doc();
    this.version = 0;
    integrate(this.doc, await this.readUnseen(session));
    this.isLoaded = true;
  }

  private async readUnseen(session: Session): Promise<Uint8Array[]> {
    const head = await readOne(session, canvasHead(this.key));
    this.size = head?.size ?? 0;
    if (!head || head.version <= this.version) return [];
    // Rows that were compacted away in the meantime are all in the snapshot that replaced them.
    const rows = await session.read(updatesAfter({ ...this.key, version: this.version }));
    const [first] = rows;
    if (first && (this.version === 0 || first.sequence > this.version + 1)) this.compactedSize = first.bytes.length;
    this.version = rows.at(-1)?.sequence ?? this.version;
    return rows.map(({ bytes }) => bytes);
  }

  private draft(updates: Uint8Array[]): Draft | Refusal {
    const { canvasBytes } = this.core.limits;
    try {
      const applied = applyTogether(this.doc, updates);
      const size = this.size + ROW_BYTES + (applied.change?.length ?? 0);
      if (!applied.change || size <= Math.min(canvasBytes, 2 * this.compactedSize + SLACK_BYTES)) return applied;
      const snapshot = Y.encodeStateAsUpdate(this.doc);
      // A canvas that is over the limit, because the limit was lowered, can still shrink.
      if (snapshot.length <= Math.max(canvasBytes, this.size)) return { ...applied, snapshot };
      return new Refusal("too_large", `a canvas holds at most ${canvasBytes} bytes; remove something from it`);
    } catch (error) {
      return new Refusal("invalid_request", `the update does not fit the canvas: ${messageOf(error)}`);
    }
  }

  /** The hint that closes a fenced agent's socket may come from another node, later than the agent's next edit. */
  private async checkLeases(session: Session, epochs: number[]): Promise<Refusal | undefined> {
    const found = await Promise.all(epochs.map((epoch) => findLease(session, { agentId: this.key.agentId, epoch })));
    return found.find((lease) => lease instanceof Refusal);
  }

  private async checkCount(session: Session): Promise<Refusal | undefined> {
    const { canvasesPerAgent } = this.core.limits;
    const held = await readOne(session, countCanvases({ agentId: this.key.agentId }));
    if (Number(held?.count) < canvasesPerAgent) return undefined;
    return new Refusal("forbidden", `an agent may have ${canvasesPerAgent} canvases; delete old conversations`);
  }

  /** Yjs cannot roll back, so the copy is read anew. No other node can have written since the last read. */
  private async undo(session: Session, refusal: Refusal): Promise<Refusal> {
    await this.load(session);
    return refusal;
  }

  private async commit(session: Session, epochs: number[], bytes: Uint8Array, isSnapshot: boolean): Promise<void> {
    const { agentId, canvasId } = this.key;
    const version = this.version + 1;
    const size = bytes.length + (isSnapshot ? 0 : this.size + ROW_BYTES);
    const conversationId = conversationOf(canvasId) ?? null;
    const writes: Query[] = [
      ...leaseGuards(agentId, epochs),
      this.version === 0
        ? insertCanvas({ agentId, id: canvasId, conversationId, version, size, createdAt: this.core.store.now() })
        : mustChange(advanceCanvas({ ...this.key, from: this.version, version, size })),
      insertUpdate({ ...this.key, sequence: version, bytes }),
    ];
    if (isSnapshot) writes.push(removeUpdatesBefore({ ...this.key, version }));
    // A lease has just ended, the conversation was deleted, or the lock was lost. Peers learn which on their return.
    await commitOr(session, writes, () => new Refusal("busy", "the canvas changed meanwhile; connect again"));
    this.version = version;
    if (isSnapshot) this.compactedSize = size;
  }
}
