// One loaded canvas. It works in batches: store all that has queued, broadcast it, answer sync requests.
// So no peer is ever sent what is not stored, and the answer to a sync step 1 confirms its sender's earlier edits.

import { encodeCanvasMessage } from "../../protocol/canvas-messages.js";
import { Refusal } from "../../protocol/errors.js";
import { PieceJoiner } from "../../protocol/pieces.js";
import type { Subscription, Topic } from "../bus/bus.js";
import type { Core } from "../core.js";
import { asRefusal } from "../http/refusal.js";
import { newId } from "../ids.js";
import type { MemoryHold } from "../memory-budget.js";
import { Answers } from "./answers.js";
import { Broadcaster } from "./broadcaster.js";
import { EarlyUpdates } from "./early-updates.js";
import { decodeFrame, Inbox, type Item } from "./inbox.js";
import { encodeStateVector, readStateVector } from "./log-parts.js";
import type { Peer } from "./peer.js";
import type { CanvasKey } from "./queries.js";
import { StoredCanvas } from "./stored-canvas.js";

/** How often a canvas looks for what other nodes have stored, in case their hint was lost. */
const TICK_MS = 3000;

/** A name for a canvas that is safe in a URL and on the bus. */
export const roomName = ({ agentId, canvasId }: CanvasKey): string => newId("room", `${agentId} ${canvasId}`);

export class Room {
  /** With each, the message that it is sending in pieces. */
  private readonly peers = new Map<Peer, { pieces: PieceJoiner; memory: MemoryHold }>();
  /** Peers whose queued edits are dropped. Those of a peer that merely left are still stored. */
  private readonly refused = new WeakSet<Peer>();
  /** Peers that owe the answer to a sync step 1. */
  private readonly asked = new WeakSet<Peer>();
  private readonly early = new EarlyUpdates<Item>();
  private readonly answers = new Answers(() => this.wake());
  private readonly memory: MemoryHold;
  private readonly broadcaster: Broadcaster;
  private readonly canvas: StoredCanvas;
  /** Carries the version that a node has just stored. */
  private readonly topic: Topic<number>;
  private readonly subscription: Subscription;
  private readonly timer: NodeJS.Timeout;
  private inbox: Inbox;
  private hasWork = false;
  /** Only a node that has written compacts, so that reading a canvas needs no room on the disk. */
  private hasStored = false;
  private isUnloaded = false;
  /** Set while batches are running. */
  private working: Promise<void> | undefined;

  /** The canvas counts in the share of memory of `owner`, who has opened it. */
  constructor(
    private readonly core: Core,
    key: CanvasKey,
    private readonly owner: string,
    private readonly onUnload: () => void,
  ) {
    const name = roomName(key);
    this.broadcaster = new Broadcaster(core, name, core.memory.hold(owner, "cursors"));
    this.memory = core.memory.hold(owner, "this canvas");
    this.inbox = this.newInbox();
    this.canvas = new StoredCanvas(core, key, this.memory, (parts) => this.broadcaster.broadcast(parts));
    this.topic = { name: `canvas:${name}` };
    const onStored = (version: number): void => void (version > this.canvas.version && this.wake());
    this.subscription = core.bus.subscribe(this.topic, onStored, () => this.wake());
    void this.subscription.ready.then(() => this.wake());
    this.timer = setInterval(() => {
      this.broadcaster.tick();
      if (core.store.shared) this.wake();
    }, TICK_MS);
  }

  /** The peer is refused, later, if the canvas belongs to a conversation that its agent does not have. */
  join(peer: Peer): void {
    const { canvasFrameBytes } = this.core.limits;
    const memory = this.core.memory.hold(peer.userId ?? this.owner, "this edit");
    const pieces = new PieceJoiner((bytes) => {
      if (bytes > canvasFrameBytes) throw new Refusal("too_large", `a message may hold ${canvasFrameBytes} bytes`);
      memory.resize(bytes);
    });
    this.peers.set(peer, { pieces, memory });
    this.inbox.joiners.add(peer);
    this.wake();
  }

  leave(peer: Peer): void {
    this.peers.get(peer)?.memory.set(0);
    if (!this.peers.delete(peer)) return;
    this.answers.remove(peer);
    this.broadcaster.remove(peer);
    this.unloadIfIdle();
  }

  receive(peer: Peer, payload: Uint8Array): void {
    const pieces = this.peers.get(peer)?.pieces;
    if (!pieces) return;
    try {
      const message = decodeFrame(payload, pieces, this.core.limits);
      if (!message) return;
      if (message.type === "query-awareness") this.broadcaster.sendCursors(peer);
      else if (message.type === "awareness") this.broadcaster.receiveCursors(peer, message.entries);
      else {
        this.inbox.add({ peer, ...message });
        this.wake();
      }
    } catch (error) {
      this.leave(peer);
      peer.refuse(asRefusal(error, this.core.log));
    }
  }

  /** Starts a batch, which also checks the store for news and for a deleted conversation. */
  wake(): void {
    if (this.isUnloaded) return;
    this.hasWork = true;
    this.working ??= this.work();
  }

  /** Lets every peer go, and resolves when what they have sent is stored. */
  async close(): Promise<void> {
    for (const peer of [...this.peers.keys()]) this.leave(peer);
    await this.working;
  }

  private async work(): Promise<void> {
    try {
      // The rest of what a socket has just read joins this batch.
      await Promise.resolve();
      while (this.hasWork) {
        const { inbox } = this;
        this.inbox = this.newInbox();
        this.hasWork = false;
        inbox.release();
        await this.runBatch(inbox).finally(() => inbox.memory.set(0));
      }
    } catch (error) {
      // The copy may now hold what is not stored, so it goes. Peers upload their edits again when they come back.
      const refusal = asRefusal(error, this.core.log);
      for (const peer of [...this.peers.keys()]) this.expel(peer, refusal);
      this.inbox.release();
      this.inbox.memory.set(0);
    }
    this.working = undefined;
    this.unloadIfIdle();
  }

  private newInbox(): Inbox {
    return new Inbox(this.core.memory.hold(this.owner, "this edit"));
  }

  private async runBatch({ joiners, edits, syncRequests }: Inbox): Promise<void> {
    const { canvas, early } = this;
    const before = canvas.version;
    if (!(await this.store(edits))) await canvas.refresh();
    if (canvas.version > before) await early.retry(Date.now(), (late) => this.storeLate(late));
    for (const peer of joiners) {
      if (!this.peers.has(peer)) continue;
      this.ask(peer);
      this.broadcaster.add(peer);
    }
    for (const request of syncRequests) await this.takeRequest(request);
    await this.answers.advance(canvas.log);
    if (!this.hasStored) return;
    this.hasStored = false;
    await canvas.compactIfDue();
  }

  private async takeRequest({ peer, bytes }: Item): Promise<void> {
    const known = await readStateVector(bytes, this.canvas.log).catch(() => undefined);
    if (!known) this.expel(peer, new Refusal("invalid_request", "the canvas message is malformed: it ends too early"));
    else if (this.peers.has(peer)) this.answers.add(peer, known);
  }

  /** Answers whether there was anything to try. Edits that fail together are halved, to find the one at fault. */
  private async store(queued: Item[]): Promise<boolean> {
    const edits = queued.filter(({ peer }) => !this.refused.has(peer));
    const [first] = edits;
    if (!first) return false;
    const result = await this.canvas.append(edits);
    if (!(result instanceof Refusal)) {
      this.announce(result.parts, edits.every(({ peer }) => peer === first.peer) ? first.peer : undefined);
      const early = new Set(result.early);
      for (const edit of edits) this.followUp(edit, early.has(edit));
    } else if (edits.length === 1) this.expel(first.peer, result);
    else for (const half of [edits.splice(0, edits.length / 2), edits]) await this.store(half);
    return true;
  }

  private followUp(edit: Item, isEarly: boolean): void {
    const { peer, type } = edit;
    if (isEarly) this.early.add(edit, Date.now());
    // A step 2 holds all that its sender has, so asking again would bring nothing.
    if (type === "step2") this.asked.delete(peer);
    else if (isEarly && this.peers.has(peer)) this.ask(peer);
  }

  private async storeLate(edits: Item[]): Promise<Item[]> {
    const result = await this.canvas.append(edits);
    if (result instanceof Refusal) return [];
    this.announce(result.parts);
    return result.early;
  }

  private announce(parts: Uint8Array[], author?: Peer): void {
    if (parts.length === 0) return;
    this.hasStored = true;
    this.broadcaster.broadcast(parts, author);
    this.core.bus.publish(this.topic, this.canvas.version);
  }

  private ask(peer: Peer): void {
    if (this.asked.has(peer)) return;
    this.asked.add(peer);
    peer.send([encodeCanvasMessage("step1", encodeStateVector(this.canvas.log))]);
  }

  private expel(peer: Peer, refusal: Refusal): void {
    this.refused.add(peer);
    if (!this.peers.has(peer)) return;
    this.leave(peer);
    peer.refuse(refusal);
  }

  private unloadIfIdle(): void {
    if (this.peers.size > 0 || this.working || this.isUnloaded) return;
    this.isUnloaded = true;
    clearInterval(this.timer);
    this.subscription.close();
    this.broadcaster.close();
    this.memory.set(0);
    this.onUnload();
  }
}
